# The first three articles of each month are free, and stay free to read again.
attributes:
  free_articles:
    event: Article Viewed
    aggregate: list
    of: properties.article_id
    order: oldest
    unique: true
    limit: 3
    window: this month

actions:
  paywall: # Send each view to decide. The list already includes it, if there was room.
    on: { event: Article Viewed }
    when: traits.subscriber != true && !(properties.article_id in free_articles)
    public: true
    payload: { offer: monthly }
