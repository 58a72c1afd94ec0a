import { z } from "zod";
import { count, flag, json, next, profile, text, texts, time } from "./answer-parts.ts";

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

export const action = z.object({
  name: text,
  on: z.object({ event: z.union([text, texts]), where: text, entered: text, exited: text }).partial(),
  audience: text.optional(),
  when: text.optional(),
  cap: z.object({ count, window: text.optional() }).optional(),
  public: flag,
  backfill: flag,
  hasWebhook: flag,
});

/** The answers of `action-operations.ts`. */
export const ACTION_ANSWERS = {
  Fired: fired,
  Decision: z.object({ profile: profile.nullable(), actions: z.array(fired) }),
  PublicDecision: z.object({ actions: z.array(fired) }),
  FiringPage: z.object({
    firings: z.array(
      z.object({
        id: text,
        action: text,
        profile: text,
        time,
        delivery: z.enum(["pending", "retrying", "failed", "delivered"]).nullable(),
      }),
    ),
    next,
  }),
  Delivery: delivery,
  DeliveryPage: z.object({ deliveries: z.array(delivery), next }),
};
