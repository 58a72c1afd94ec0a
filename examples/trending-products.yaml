# Shows "viewed 40 times in the last hour" on a product's page, and keeps a list of the products that are trending.
# For a ranking, run: backstitch query --entity product --select views_1h --sort=-views_1h
entities:
  product:
    key: properties.sku
    attributes:
      views_1h: { event: Product Viewed, aggregate: count, window: 1h, public: true }
      viewers_1h: { event: Product Viewed, aggregate: distinct, of: ids.anonymous_id, window: 1h }
    audiences:
      # It counts browsers, so one visitor who keeps reloading does not start a trend.
      trending: viewers_1h >= 10

attributes:
  # After it has sent its own view, the page reads this as a public attribute. `product` is the one viewed last.
  product_views_1h: { value: product.views_1h, public: true }
