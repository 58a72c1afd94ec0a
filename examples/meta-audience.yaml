# Keeps a custom audience at Meta equal to the recent buyers who agreed to advertising. Only hashes are sent.
# This follows Meta's published Marketing API. It has not met the real service.
#
# META_AUDIENCE_ID is the id of a customer file audience that exists. META_ACCESS_TOKEN is a token that may edit it.
consent: { from_sdks: [advertising] }

attributes:
  orders_30d: { event: Order Completed, aggregate: count, window: 30d }

audiences:
  recent_buyer: orders_30d > 0

policies:
  advertising: { when: consent.advertising == true }

syncs:
  buyers_to_meta:
    audience: recent_buyer
    policy: advertising
    record:
      # Meta matches the hash of the trimmed, lower-case address. Someone with no address has no record.
      email: { value: 'traits.email.contains("@") ? sha256(traits.email.trim().lowerAscii()) : null' }
    # Meta takes up to 10,000 in a request.
    batch: 1000
    add:
      url: &users https://graph.facebook.com/v25.0/${META_AUDIENCE_ID}/users
      headers: &form { Content-Type: application/x-www-form-urlencoded }
      body: &hashes
        access_token: ${META_ACCESS_TOKEN}
        payload: { schema: EMAIL_SHA256, data: { value: "records.map(r, r.email)" } }
    remove: { url: *users, method: DELETE, headers: *form, body: *hashes }
