identity: { namespace: 3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71 }

attributes:
  orders_20d: { event: Order Completed, aggregate: count, window: 20d }
  spend: { event: Order Completed, aggregate: sum, of: properties.total }
  distinct_skus: { event: Product Viewed, aggregate: distinct, of: properties.sku }

audiences:
  recent_buyer: orders_20d > 0
  big_spender: spend >= 500
  browser: distinct_skus >= 5 && orders_20d == 0
