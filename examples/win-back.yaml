# An offer 90 days after a customer's last order. A fixed tenth get none, so that you can measure its effect.
attributes:
  last_order: { event: Order Completed, aggregate: last, of: time }
  group: { value: 'bucket("win-back") < 10 ? "holdout" : "offer"' }

audiences:
  lapsed: reached(last_order, "90d")

actions:
  win_back:
    on: { entered: lapsed }
    when: group == "offer"
    payload: { percent: 15 }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
