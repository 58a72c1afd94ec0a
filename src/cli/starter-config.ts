/** What `init` writes. */
export const STARTER_CONFIG = `# Backstitch's configuration. Every part is optional. "backstitch check" validates it.

# Calendar windows, such as "this month", follow this zone.
timezone: UTC
week_starts: monday

# Source name: key. With none listed, any key is accepted. \${NAME} reads the environment.
# write_keys:
#   web: \${WEB_WRITE_KEY}

# Snowplow's trackers send no key. With write_keys, only the app ids listed here are accepted.
# snowplow: { app_ids: [shop] }

# Whole UTC days older than this count in no figure, and leave the store. By default events are kept for ever.
# retention: 730d

# Events that match are acknowledged and not kept.
# exclude: context.userAgent.contains("Googlebot")

# identity:
#   ignore: [test@example.com]    # values that identify nobody
#   types:                        # strongest first; replaces the default list
#     - { name: user_id }
#     - { name: email }
#     - { name: phone, kind: contact, from: 'type == "identify" ? traits.phone : null' }
#     - { name: anonymous_id }

# Figures about each person. One that you add or change applies to all history at the next start or reload.
attributes:
  orders_30d: { event: Order Completed, aggregate: count, window: 30d }
  spend: { event: Order Completed, aggregate: sum, of: properties.total, once_per: properties.order_id }
  sessions_last_week: { aggregate: sessions, window: previous week }
  recently_viewed: { event: Product Viewed, aggregate: list, of: properties.sku, unique: true, limit: 5 }
  tier: { value: 'spend >= 1000 ? "gold" : "standard"' }

# Conditions over traits and attributes.
audiences:
  lapsed_gold: tier == "gold" && orders_30d == 0

# What to do about them: answer the caller of /api/decide, or call a webhook.
# actions:
#   offer_coupon:
#     on: { event: page, where: 'properties.path == "/cart"' }
#     audience: lapsed_gold
#     cap: { count: 1, window: 7d }
#     payload: { percent: 10 }
#   tell_crm:
#     on: { entered: lapsed_gold }
#     webhook: { url: "https://crm.example.com/hooks", secret: "\${CRM_SECRET}" }
`;
