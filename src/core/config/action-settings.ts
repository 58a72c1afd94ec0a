import { z } from "zod";
import type { Json } from "../json.ts";
import { duration, eventNames, flag, limit, options, text, timeWord } from "./fields.ts";
import { webhookSettings } from "./webhook-settings.ts";

const BAD_HOLDOUT = "a holdout is a percentage from 0 to 100, such as 10.";

const cap = options({ count: limit, window: timeWord.optional(), per: text.optional() });

/** `on: erased` is short for `on: { erased: true }`. */
const on = z.preprocess(
  (value) => (typeof value === "string" ? { [value.trim().toLowerCase()]: true } : value),
  options({
    event: eventNames,
    where: text,
    entered: text,
    exited: text,
    erased: flag,
    manual: flag,
  }).partial(),
);

const holdout = z.preprocess(
  (value) =>
    typeof value === "string" ? Number.parseFloat(/^([\d.]+) ?%?$/.exec(value.trim())?.[1] ?? "") : value,
  z.number(BAD_HOLDOUT).min(0, BAD_HOLDOUT).max(100, BAD_HOLDOUT),
);

export const actionSettings = options({
  on,
  audience: text.optional(),
  when: text.optional(),
  cap: cap.optional(),
  policy: text.optional(),
  holdout: holdout.optional(),
  goal: options({
    event: eventNames,
    where: text.optional(),
    of: text.optional(),
    within: duration,
  }).optional(),
  expires: duration.optional(),
  public: flag.default(false),
  backfill: flag.default(false),
  payload: z.custom<Json>().optional(),
  webhook: webhookSettings.optional(),
});

export const policySettings = options({ when: text.optional(), cap: cap.optional() });

export const syncSettings = options({
  audience: text,
  policy: text.optional(),
  record: z.custom<Json>((value) => value !== undefined, "it is missing."),
  batch: limit.default(1),
  add: webhookSettings,
  remove: webhookSettings,
});

export type ActionSettings = z.output<typeof actionSettings>;
export type PolicySettings = z.output<typeof policySettings>;
export type SyncSettings = z.output<typeof syncSettings>;
