# The last five different products, newest first, from every device and from before logging in.
attributes:
  recently_viewed: { event: Product Viewed, aggregate: list, of: properties.sku, unique: true, limit: 5 }
