# Mails an offer through Mailgun 90 days after a customer's last order, and measures whether it brings them back.
# This follows Mailgun's published API. It has not met the real service.
#
# MAILGUN_CREDENTIALS is "api:YOUR_KEY" in base64, on one line. MAILGUN_DOMAIN is your sending domain, which needs a
# template named win-back. For a domain in Mailgun's EU region, the host is api.eu.mailgun.net.
# No tracker may grant `email` here. Send each sign-up and unsubscribe to /api/consent.
attributes:
  last_order: { event: Order Completed, aggregate: last, of: time }
  address: { value: traits.email.trim().lowerAscii() }

audiences:
  lapsed: reached(last_order, "90d")

policies:
  marketing:
    # Mailgun reads commas in `to` as a list of recipients, so the trait must be one bare address.
    when: consent.email == true && address.matches("^[a-z0-9._+'-]+@[a-z0-9.-]+$")
    cap: { count: 2, window: 7d }

actions:
  win_back:
    on: { entered: lapsed }
    policy: marketing
    holdout: 10
    goal: { event: Order Completed, of: properties.total, within: 14d }
    expires: 24h
    webhook:
      url: https://api.mailgun.net/v3/${MAILGUN_DOMAIN}/messages
      headers:
        Authorization: Basic ${MAILGUN_CREDENTIALS}
        Content-Type: application/x-www-form-urlencoded
      # Mailgun's limits differ by account.
      rate: 10/s
      body:
        from: Shop <offers@${MAILGUN_DOMAIN}>
        to: { value: address }
        subject: 15% off your next order
        template: win-back
        t:variables: { percent: 15 }
        o:tag: win-back
