import { z } from "zod";
import {
  count,
  countsByName,
  flag,
  json,
  jsonByName,
  next,
  profile,
  text,
  texts,
  time,
} from "./answer-parts.ts";

const fired = z.object({ name: text, payload: json });

const delivery = z.object({
  id: text,
  action: text,
  profile: text,
  state: z.enum(["retrying", "failed"]),
  attempts: count,
  error: text,
  createdAt: time,
  nextAttemptAt: time.nullable(),
});

const cap = z.object({ count, window: text.optional(), per: text.optional() });

export const action = z.object({
  name: text,
  on: z
    .object({
      event: z.union([text, texts]),
      where: text,
      entered: text,
      exited: text,
      erased: flag,
      manual: flag,
    })
    .partial(),
  entity: text.optional().describe("The type that it fires for, if it does not fire for people"),
  audience: text.optional(),
  when: text.optional(),
  cap: cap.optional(),
  policy: z.object({ name: text, when: text.optional(), cap: cap.optional() }).optional(),
  holdout: z.number().optional(),
  goal: z
    .object({
      event: z.union([text, texts]),
      where: text.optional(),
      of: text.optional(),
      withinMs: z.number(),
    })
    .optional(),
  expiresMs: z.number().optional(),
  public: flag,
  backfill: flag,
  hasWebhook: flag,
});

const progress = z.enum(["pending", "retrying", "failed", "delivered", "cancelled"]).nullable();

const record = z.object({
  id: text,
  action: text,
  profile: text.describe("The profile's id at the time"),
  time,
  outcome: z.enum(["fired", "held_out", "suppressed", "cancelled"]),
  reason: z.enum(["policy", "cap", "policy_cap", "expired", "erased"]).nullable(),
  delivery: progress,
  trigger: z.union([
    z.object({ type: z.literal("event"), event: text, eventId: text, time }),
    z.object({ type: z.enum(["entered", "exited"]), audience: text, isBackfill: flag }),
    z.object({ type: z.literal("manual"), audience: text, run: text }),
  ]),
  terms: z.array(z.object({ condition: text, expression: text, value: json, values: jsonByName })),
  payload: json,
  keys: texts.describe("The keys of the profile's identifiers at the time"),
});

const arm = z.object({
  people: count,
  converted: count,
  open: count.describe("The people who have not converted, and still can"),
  value: z.number(),
});

const sync = z.object({
  name: text,
  audience: text,
  policy: text.nullable(),
  state: z.enum(["building", "sending", "waiting", "refused", "current"]),
  sent: count.describe("The records that the other side has confirmed that it holds"),
  pending: count.describe("The changes that have yet to be sent, with those that are refused"),
  refused: count,
  error: text.nullable(),
  errorAt: time.nullable(),
  nextAttemptAt: time.nullable(),
});

/** The answers of `action-operations.ts`. */
export const ACTION_ANSWERS = {
  Fired: fired,
  Decision: z.object({ profile: profile.nullable(), actions: z.array(fired) }),
  PublicDecision: z.object({ actions: z.array(fired) }),
  PublicProfile: z.object({ attributes: jsonByName }),
  FiringPage: z.object({
    firings: z.array(
      z.object({
        id: text,
        action: text,
        profile: text,
        time,
        delivery: progress,
      }),
    ),
    next,
  }),
  Delivery: delivery,
  DeliveryPage: z.object({
    deliveries: z.array(delivery),
    next,
    total: count,
    isTotalExact: flag.describe("False if there are more than `total`"),
  }),
  Retried: z.object({ success: flag, count }),
  FiringRecord: record,
  RecordPage: z.object({
    firings: z.array(record),
    next,
    suppressed: countsByName.describe("By action, with the firings whose records are no longer kept"),
  }),
  Results: z.object({
    firings: z.object({
      triggered: count,
      suppressed: count,
      heldOut: count,
      fired: count,
      cancelled: count,
      pending: count,
      failed: count,
      delivered: count,
    }),
    suppressedBy: z.object({ policy: count, cap: count, policyCap: count }),
    treated: arm.describe("For an action on an entity's audience, `people` counts entities"),
    heldOut: arm,
    lift: z
      .object({ estimate: z.number(), low: z.number(), high: z.number() })
      .nullable()
      .describe("Null with no goal, or an empty arm"),
  }),
  RunPage: z.object({
    members: count,
    reached: count,
    heldOut: count,
    suppressed: count,
    skipped: count,
    done: count,
    next,
  }),
  Sync: sync,
  Syncs: z.object({ syncs: z.array(sync) }),
  RefusedPage: z.object({
    refused: z.array(
      z.object({
        change: z.enum(["add", "remove"]),
        record: json,
        profile: text.nullable(),
        error: text,
        attempts: count,
        nextAttemptAt: time.nullable(),
      }),
    ),
    next,
  }),
};
