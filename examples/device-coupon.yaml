# One first-order coupon for a device, however many accounts use it, and one for a person, however many devices they have.
# Mobile SDKs send the device's id in `context.device.id`. A checkout without one counts only for the person.
entities:
  device:
    key: context.device.id

attributes:
  orders: { event: Order Completed, aggregate: count }

actions:
  first_order_coupon:
    on: { event: Checkout Started }
    when: orders == 0
    cap: { count: 1, per: device }
    payload: { percent: 20 }
