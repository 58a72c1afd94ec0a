# Tells sales once when a company on trial has three active people, and invites each of its admins to upgrade.
# A `group` call sets the company's plan. Other events name the company in `context.groupId`.
entities:
  company:
    key: "groupId != null ? groupId : context.groupId"
    traits_from: group
    attributes:
      seats: { aggregate: distinct, of: ids.user_id, window: 30d }
    audiences:
      qualified: seats >= 3 && traits.plan == "trial"

audiences:
  buyer: company.qualified && traits.role == "admin"

actions:
  tell_sales:
    on: { entered: company.qualified }
    cap: { count: 1 }
    payload: { account: { value: key }, seats: { value: seats } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
  invite_to_upgrade:
    on: { entered: buyer }
    cap: { count: 1 }
    payload: { account: { value: company.key }, seats: { value: company.seats } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
