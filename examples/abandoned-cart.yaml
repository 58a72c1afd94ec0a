# Tells your mailer what is in a cart that has stood for an hour. An order from any device empties it.
attributes:
  cart:
    event: [Product Added, Product Removed]
    since: Order Completed
    aggregate: tally
    by: properties.sku
    of: >
      (event == "Product Removed" ? -1 : 1) * (properties.quantity == null ? 1 : properties.quantity)
    limit: 50
  last_added: { event: Product Added, aggregate: last, of: time }

audiences:
  abandoned_cart: size(cart) > 0 && reached(last_added, "1h")

actions:
  remind:
    on: { entered: abandoned_cart }
    cap: { count: 1, window: 1d }
    payload: { items: { value: cart } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
