# Tells a Slack channel when someone who agreed to hear from sales asks for a demo.
# This follows Slack's published API for incoming webhooks. It has not met the real service.
#
# SLACK_WEBHOOK_PATH is what follows /services/ in the webhook's address, such as T000/B000/XXXX. It is a secret.
consent: { from_sdks: [sales] }

policies:
  sales_contact: { when: consent.sales == true, cap: { count: 1, window: 24h } }

actions:
  demo_requested:
    on: { event: Demo Requested }
    policy: sales_contact
    expires: 6h
    # Slack refuses a block whose text is empty or over 3,000 characters, and the whole message with it.
    payload:
      who:
        value: "size(string(traits.email)) > 0 && size(string(traits.email)) <= 3000 ? string(traits.email) : profile_id"
      note:
        value: >-
          size(string(properties.note)) > 3000 ? "The note is too long to show."
          : size(string(properties.note)) > 0 ? string(properties.note) : "There is no note."
    webhook:
      url: https://hooks.slack.com/services/${SLACK_WEBHOOK_PATH}
      rate: 1/s
      body:
        # Slack reads this text as markup, in which <!channel> notifies everyone and <url|label> is a link.
        # So whatever a visitor wrote goes only into plain_text.
        text: Someone asked for a demo
        blocks:
          - { type: section, text: { type: mrkdwn, text: "*Someone asked for a demo*" } }
          - { type: section, text: { type: plain_text, emoji: false, text: { value: payload.who } } }
          - { type: section, text: { type: plain_text, emoji: false, text: { value: payload.note } } }
