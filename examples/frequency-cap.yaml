# Shows a banner to a person at most twice in any 24 hours, across all of their devices.
actions:
  sale_banner:
    on: { event: page }
    cap: { count: 2, window: 24h }
    public: true
    payload: { banner: spring-sale }
