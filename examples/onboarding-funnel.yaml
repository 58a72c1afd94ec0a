# Nudges those who have not finished three steps, in order, two days after signing up.
attributes:
  signed_up: { event: Signed Up, aggregate: first, of: time }
  steps_done:
    aggregate: funnel
    steps:
      - { event: Signed Up }
      - { event: Project Created, where: properties.template != true }
      - { event: Teammate Invited }

audiences:
  stalled: steps_done < 3 && reached(signed_up, "2d")

actions:
  nudge:
    on: { entered: stalled }
    payload: { next_step: { value: steps_done + 1 } }
    webhook: { url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}" }
