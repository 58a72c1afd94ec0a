# A member who spends well and came often last week, but has not ordered for a month, gets a coupon at the cart.
timezone: Asia/Tokyo

attributes:
  avg_order_1y: { event: Order Completed, aggregate: avg, of: properties.total, window: 365d }
  orders_30d: { event: Order Completed, aggregate: count, window: 30d }
  sessions_last_week: { aggregate: sessions, window: previous week }

audiences:
  hesitant_regular: >
    traits.member == true && avg_order_1y >= 10000 && sessions_last_week >= 10 && orders_30d == 0

actions:
  offer_coupon:
    on: { event: page, where: 'properties.path == "/cart"' }
    audience: hesitant_regular
    cap: { count: 1, window: 7d }
    public: true
    payload: { popup: coupon, percent: 10 }
