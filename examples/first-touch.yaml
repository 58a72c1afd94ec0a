# Reports each order with the campaign that first brought the person, on whichever device that was.
attributes:
  first_campaign: { aggregate: first, of: context.campaign.name }

actions:
  credit_order:
    on: { event: Order Completed }
    payload: { campaign: { value: first_campaign }, total: { value: properties.total } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
