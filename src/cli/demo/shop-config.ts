/**
 * `services` is the address of the pretend mail and ad services. The namespace is fixed, so the demo cannot start on a
 * real store and mix its shoppers in.
 */
export function shopConfig(services: string): string {
  return `
identity:
  namespace: 6d0f6b0e-8a3c-4f5e-9d27-5b1c0de3d0a1

entities:
  product:
    key: properties.sku
    attributes:
      views_1h: { event: Product Viewed, aggregate: count, window: 1h, public: true }
    audiences:
      trending: views_1h >= 10

attributes:
  avg_order_1y: { event: Order Completed, aggregate: avg, of: properties.total, window: 365d }
  orders_30d: { event: Order Completed, aggregate: count, window: 30d }
  spend: { event: Order Completed, aggregate: sum, of: properties.total, once_per: properties.order_id }
  tier: { value: 'spend >= 25000 ? "gold" : "standard"' }
  sessions_last_week: { aggregate: sessions, window: previous week }
  recently_viewed: { event: Product Viewed, aggregate: list, of: properties.sku, unique: true, limit: 5, public: true }
  product_views_1h: { value: product.views_1h, public: true }
  top_categories: { event: Order Completed, each: properties.products, aggregate: top, of: item.category, limit: 3 }
  products_seen_24h: { event: Product Viewed, aggregate: distinct, of: properties.sku, window: 24h }

audiences:
  recent_buyer: orders_30d > 0
  hesitant_regular: traits.member == true && avg_order_1y >= 10000 && sessions_last_week >= 10 && orders_30d == 0
  gold: tier == "gold"
  lapsed: spend > 0 && orders_30d == 0
  curious_member: traits.member == true && products_seen_24h >= 3

consent: { from_sdks: [email, advertising] }

policies:
  marketing: { when: consent.email == true, cap: { count: 1, window: 7d } }
  ads: { when: consent.advertising == true }

actions:
  offer_coupon:
    on: { event: page, where: 'properties.path == "/cart"' }
    audience: curious_member
    cap: { count: 1, window: 7d }
    public: true
    payload: { percent: 10 }
  welcome_to_gold:
    on: { entered: gold }
    backfill: true
    policy: marketing
    webhook:
      url: ${services}/mail/send
      body: { template: gold, to: { value: traits.email } }
  win_back:
    on: { entered: lapsed }
    backfill: true
    policy: marketing
    holdout: 30
    # These shoppers order every few minutes. A real shop would wait for days.
    goal: { event: Order Completed, of: properties.total, within: 2m }
    expires: 6h
    payload: { percent: 15, categories: { value: top_categories } }
    webhook:
      url: ${services}/mail/send
      body: { template: win-back, to: { value: traits.email }, data: { value: payload } }
  forget_in_mail:
    on: erased
    webhook:
      url: ${services}/mail/forget
      headers: { X-Shop: tea }

syncs:
  buyers_to_ads:
    audience: recent_buyer
    policy: ads
    record: { email: { value: sha256(traits.email) } }
    batch: 50
    add: { url: "${services}/ads/list", body: { users: { value: records } } }
    remove: { url: "${services}/ads/list", method: DELETE, body: { users: { value: records } } }
`;
}
