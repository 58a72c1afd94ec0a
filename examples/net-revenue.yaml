# Orders less refunds, exactly. An order that both the browser and your server report counts once.
attributes:
  ordered: { event: Order Completed, aggregate: sum, of: properties.total, once_per: properties.order_id }
  refunded: { event: Order Refunded, aggregate: sum, of: properties.total, once_per: properties.refund_id }
  net_revenue: { value: ordered - refunded }
