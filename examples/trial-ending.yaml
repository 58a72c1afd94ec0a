# A reminder three days before the date in a trait. Changing the trait moves the reminder.
audiences:
  trial_ending: >
    traits.plan == "trial" && reached(traits.trial_ends, "-3d") && !reached(traits.trial_ends)

actions:
  remind:
    on: { entered: trial_ending }
    payload: { ends: { value: traits.trial_ends } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
