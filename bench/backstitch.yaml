timezone: Asia/Tokyo
exclude: context.userAgent.contains("Googlebot")
identity: { namespace: 3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71 }

attributes:
  avg_order_1y: { event: Order Completed, aggregate: avg, of: properties.total, window: 365d }
  orders_30d: { event: Order Completed, aggregate: count, window: 30d }
  spend: { event: Order Completed, aggregate: sum, of: properties.total, once_per: properties.order_id }
  tier: { value: 'spend >= 100000 ? "gold" : "standard"' }
  sessions_last_week: { aggregate: sessions, window: previous week }
  recently_viewed: { event: Product Viewed, aggregate: list, of: properties.sku, unique: true, limit: 5 }
  top_categories:
    event: [Order Completed, Checkout Started]
    each: properties.products
    where: item.price > 0
    aggregate: top
    of: item.category
    limit: 3
  onboarding:
    aggregate: funnel
    within: 7d
    steps:
      - { event: Signed Up }
      - { event: Project Created, where: properties.template != true }

audiences:
  hesitant_regular: >
    traits.member == true && avg_order_1y >= 10000 && sessions_last_week >= 10 && orders_30d == 0
