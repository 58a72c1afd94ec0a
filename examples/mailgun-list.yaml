# Keeps a Mailgun mailing list equal to the best customers who agreed to get email.
# This follows Mailgun's published API. It has not met the real service.
#
# MAILGUN_CREDENTIALS is "api:YOUR_KEY" in base64, on one line. MAILGUN_LIST is the address of a list that exists.
# For a list in Mailgun's EU region, the host is api.eu.mailgun.net.
# Send each sign-up and unsubscribe to /api/consent, including unsubscribes made at Mailgun: adding a member marks
# them as subscribed.
attributes:
  spend_1y: { event: Order Completed, aggregate: sum, of: properties.total, window: 365d }
  address: { value: traits.email.trim().lowerAscii() }

audiences:
  vip: spend_1y >= 1000

policies:
  marketing:
    # A removal finds its member by the bare address, so a trait such as "Ada <ada@example.com>" must not be added.
    when: consent.email == true && address.matches("^[a-z0-9._+'-]+@[a-z0-9.-]+$")

syncs:
  vips_to_mailgun:
    audience: vip
    policy: marketing
    record: { address: { value: address } }
    # Mailgun removes one member in a request.
    batch: 1
    add:
      url: https://api.mailgun.net/v3/lists/${MAILGUN_LIST}/members
      headers:
        Authorization: Basic ${MAILGUN_CREDENTIALS}
        Content-Type: application/x-www-form-urlencoded
      rate: 10/s
      # Without `upsert`, Mailgun refuses an address that it already has, as it would after a retry.
      body: { address: { value: record.address }, upsert: true }
    remove:
      url: https://api.mailgun.net/v3/lists/${MAILGUN_LIST}/members/{record.address}
      method: DELETE
      headers:
        Authorization: Basic ${MAILGUN_CREDENTIALS}
      rate: 10/s
