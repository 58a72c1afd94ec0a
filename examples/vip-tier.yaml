# A tier by the last year's spend. The CRM hears when someone reaches gold, and when they lose it.
attributes:
  spend_1y:
    event: Order Completed
    aggregate: sum
    of: properties.total
    once_per: properties.order_id
    window: 365d
  tier: { value: 'spend_1y >= 1000 ? "gold" : spend_1y >= 300 ? "silver" : "standard"' }

audiences:
  vip: tier == "gold"

actions:
  promoted:
    on: { entered: vip }
    payload: &tier { tier: { value: tier } }
    webhook: &crm { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
  demoted: { on: { exited: vip }, payload: *tier, webhook: *crm }
