# A person's three favourite categories of the last 30 days. Adding to the cart is worth five views.
attributes:
  affinity:
    event: [Product Viewed, Product Added]
    aggregate: tally
    by: properties.category
    of: 'event == "Product Added" ? 5 : 1'
    limit: 3
    window: 30d
  favourite: { value: "affinity[0].key" }

audiences:
  likes_shoes: favourite == "shoes"
