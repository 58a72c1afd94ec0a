import { IANAZone } from "luxon";
import { z } from "zod";
import { WEEKDAYS } from "../calendar.ts";
import { DURATION_UNITS, parseDuration } from "../duration.ts";
import { notBuilt, quote, suggest } from "../errors.ts";
import { KINDS, UUID } from "../identity/identifier.ts";
import { ConfigProblem } from "./problem.ts";

export const AGGREGATES = [
  ...["count", "sum", "avg", "min", "max", "first", "last"],
  ...["distinct", "list", "top", "sessions", "funnel"],
] as const;

const MAX_LIMIT = 10_000;

const text = z.string({ error: expected("text") }).min(1, "it is empty.");
const word = text.transform((value) => value.trim().toLowerCase());
/** A capital M may be meant as months, so it is not read as minutes. */
const timeWord = text.transform((value) =>
  value.trim().replace(/[^M]|M(?!$)/g, (letter) => letter.toLowerCase()),
);
const flag = z.union([z.boolean(), z.stringbool()], { error: expected("true or false") });
const eventNames = z.union([text, z.array(text).min(1, "the list is empty.")], {
  error: expected("an event's name, or a list of names"),
});

const wholeNumber = expected(`a whole number from 1 to ${MAX_LIMIT}`);
const limit = z.coerce
  .number({ error: `expected a whole number from 1 to ${MAX_LIMIT}.` })
  .refine((value) => Number.isInteger(value) && value >= 1 && value <= MAX_LIMIT, { error: wholeNumber });

const duration = timeWord.transform((value, context) => {
  const message = `${quote(value)} is not a length of time. Write one such as 30m (${DURATION_UNITS}).`;
  const lengthMs = parseDuration(value);
  if (lengthMs === undefined) context.addIssue({ code: "custom", message });
  return lengthMs;
});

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

const attribute = options(
  {
    value: text,
    aggregate: choice("aggregate", AGGREGATES, ["tally"]),
    event: eventNames,
    where: text,
    each: text,
    of: text,
    once_per: text,
    window: timeWord,
    limit,
    order: choice("order", ["newest", "oldest"]),
    unique: flag,
    gap: duration,
    within: duration,
    steps: listOf(options({ event: eventNames, where: text }).partial()),
  },
  ["since", "by"],
).partial();

const configSchema = options(
  {
    timezone: timezone.default("UTC"),
    week_starts: choice("weekday", WEEKDAYS).default("monday"),
    write_keys: mapOf(text).optional(),
    exclude: text.optional(),
    identity: options({
      namespace: word.refine((value) => UUID.test(value), { error: expected("a UUID") }).optional(),
      ignore: z.array(text, { error: expected("a list") }).default([]),
      types: listOf(identifierType).optional(),
    }).prefault({}),
    attributes: mapOf(attribute).default({}),
    audiences: mapOf(text).default({}),
    store: options({ type: choice("store", ["embedded"], ["cassandra", "bigtable"]) }).optional(),
  },
  ["retention", "actions", "kafka"],
);

export type Settings = z.output<typeof configSchema>;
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
  throw new ConfigProblem([...(issue?.path ?? []), ...key], issue?.message ?? error.message);
}

const MISSING = "it is missing.";

function expected(what: string): (issue: { input?: unknown }) => string {
  return ({ input }) => (input === undefined ? MISSING : `expected ${what}, but found ${quote(input)}.`);
}

function options<Shape extends z.ZodRawShape>(
  shape: Shape,
  planned: string[] = [],
): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error(issue) {
      if (issue.code !== "unrecognized_keys") return expected("a map of options")(issue);
      const [key = ""] = issue.keys;
      if (planned.includes(key)) return notBuilt(`the option ${quote(key)}`);
      return `unknown option ${quote(key)}. ${suggest(key, Object.keys(shape))}`;
    },
  });
}

function choice<const Name extends string>(
  what: string,
  names: readonly Name[],
  planned: string[] = [],
): z.ZodType<Name> {
  const error = ({ input }: { input?: unknown }): string =>
    planned.includes(String(input))
      ? notBuilt(`the ${what} ${quote(input)}`)
      : `unknown ${what} ${quote(input)}. ${suggest(String(input), names)}`;
  return word.pipe(z.enum(names, { error }));
}

function listOf<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(item, { error: expected("a list") }).min(1, "the list is empty.");
}

function mapOf<Value extends z.ZodType>(value: Value): z.ZodRecord<z.ZodString, Value> {
  return z.record(z.string(), value, { error: expected("a map of names") });
}
