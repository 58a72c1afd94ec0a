import { IANAZone } from "luxon";
import { z } from "zod";
import { WEEKDAYS } from "../calendar.ts";
import { MAX_PURPOSE_LENGTH } from "../consent/sdk-fields.ts";
import { quote, suggest } from "../errors.ts";
import { KINDS, UUID } from "../identity/identifier.ts";
import { DAY_MS } from "../retention.ts";
import { actionSettings, policySettings, syncSettings } from "./action-settings.ts";
import {
  choice,
  duration,
  eventNames,
  expected,
  flag,
  limit,
  listOf,
  MISSING,
  mapOf,
  options,
  text,
  timeWord,
  word,
} from "./fields.ts";
import { kafkaSettings } from "./kafka-settings.ts";
import { keySettings } from "./keys.ts";
import { ConfigProblem } from "./problem.ts";
import { storeSettings } from "./store-settings.ts";

export const AGGREGATES = [
  ...["count", "sum", "avg", "min", "max", "first", "last"],
  ...["distinct", "list", "top", "tally", "sessions", "funnel"],
] as const;

const SECRET_OPTIONS = ["keys", "read_keys", "write_keys", "token_secret", "webhook", "add", "remove"];

const timezone = text.refine((zone) => IANAZone.isValidZone(zone), {
  error: ({ input }) => {
    const hint = suggest(String(input), Intl.supportedValuesOf("timeZone"));
    const advice = hint.startsWith("Did") ? hint : "Write an IANA name, such as Asia/Tokyo.";
    return `unknown time zone ${quote(input)}. ${advice}`;
  },
});

const identifierType = options({
  name: text.regex(/^[a-z][a-z0-9_]{0,63}$/, "a type's name is lower-case letters, digits and _."),
  kind: choice("kind", KINDS).optional(),
  limit: limit.optional(),
  from: text.optional(),
});

const purpose = text.trim().max(MAX_PURPOSE_LENGTH, `a purpose is at most ${MAX_PURPOSE_LENGTH} characters.`);

const attribute = options({
  value: text,
  public: flag,
  aggregate: choice("aggregate", AGGREGATES),
  event: eventNames,
  where: text,
  each: text,
  of: text,
  by: text,
  once_per: text,
  since: eventNames,
  window: timeWord,
  limit,
  order: choice("order", ["newest", "oldest"]),
  unique: flag,
  gap: duration,
  within: duration,
  steps: listOf(options({ event: eventNames, where: text }).partial()),
}).partial();

const entity = options({
  key: text,
  traits_from: eventNames.optional(),
  attributes: mapOf(attribute).default({}),
  audiences: mapOf(text).default({}),
});

const configSchema = options({
  timezone: timezone.default("UTC"),
  week_starts: choice("weekday", WEEKDAYS).default("monday"),
  write_keys: mapOf(text).optional(),
  snowplow: options({ app_ids: listOf(text) }).optional(),
  ...keySettings,
  retention: duration.pipe(z.number().min(DAY_MS, "it is at least 1d.")).optional(),
  exclude: text.optional(),
  identity: options({
    namespace: word.refine((value) => UUID.test(value), { error: expected("a UUID") }).optional(),
    ignore: z.array(text, { error: expected("a list") }).default([]),
    types: listOf(identifierType).optional(),
  }).prefault({}),
  attributes: mapOf(attribute).default({}),
  audiences: mapOf(text).default({}),
  entities: mapOf(entity).default({}),
  consent: options({ from_sdks: z.array(purpose, { error: expected("a list") }).default([]) }).prefault({}),
  policies: mapOf(policySettings).default({}),
  actions: mapOf(actionSettings).default({}),
  syncs: mapOf(syncSettings).default({}),
  token_secret: text
    .min(32, "it is at least 32 characters. Make one with: openssl rand -base64 32")
    .optional(),
  store: storeSettings.prefault({ type: "embedded" }),
  kafka: kafkaSettings.optional(),
});

export type Settings = z.output<typeof configSchema>;
export type EntitySettings = z.output<typeof entity>;
export type AttributeSettings = z.output<typeof attribute>;

/** Checks the shape of a configuration, and fills in its defaults. */
export function readSettings(plain: unknown): Settings {
  const { data, error } = configSchema.safeParse(plain ?? {});
  if (data) return data;
  // A misspelt key also leaves a required one missing; the misspelling is the cause.
  const [first] = error.issues;
  const issue =
    error.issues.find((each) => each.code === "unrecognized_keys" && first?.message === MISSING) ?? first;
  const key = issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
  const path = [...(issue?.path ?? []), ...key];
  const message = issue?.message ?? error.message;
  // The message may be logged, so it must not quote a value that is probably a key.
  const holdsKeys = path.some((part) => SECRET_OPTIONS.includes(String(part)));
  throw new ConfigProblem(path, holdsKeys ? message.replace(/, but found .*/s, ".") : message);
}
