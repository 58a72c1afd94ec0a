# One reminder for a company, three days before its trial ends. The plan is the company's trait, so one `group` call
# from a colleague or from your billing system stops the reminder.
entities:
  company:
    key: groupId
    traits_from: group
    audiences:
      trial_ending: >
        traits.plan == "trial" && reached(traits.trial_ends, "-3d") && !reached(traits.trial_ends)

actions:
  remind:
    on: { entered: company.trial_ending }
    payload: { account: { value: key }, ends: { value: traits.trial_ends } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
