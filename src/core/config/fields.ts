import { z } from "zod";
import { DURATION_UNITS, parseDuration } from "../duration.ts";
import { quote, suggest } from "../errors.ts";

// The pieces of the configuration's schema, each with the words for what can be wrong with it.

export const MISSING = "it is missing.";

export const MAX_LIMIT = 10_000;

export const text = z.string({ error: expected("text") }).min(1, "it is empty.");
export const word = text.transform((value) => value.trim().toLowerCase());
/** A capital M may be meant as months, so it is not read as minutes. */
export const timeWord = text.transform((value) =>
  value.trim().replace(/[^M]|M(?!$)/g, (letter) => letter.toLowerCase()),
);
export const flag = z.union([z.boolean(), z.stringbool()], { error: expected("true or false") });

const wholeNumber = expected(`a whole number from 1 to ${MAX_LIMIT}`);
export const limit = z.coerce
  .number({ error: `expected a whole number from 1 to ${MAX_LIMIT}.` })
  .refine((value) => Number.isInteger(value) && value >= 1 && value <= MAX_LIMIT, { error: wholeNumber });

export const duration = timeWord.transform((value, context) => {
  const message = `${quote(value)} is not a length of time. Write one such as 30m (${DURATION_UNITS}).`;
  const lengthMs = parseDuration(value);
  if (lengthMs === undefined) context.addIssue({ code: "custom", message });
  return lengthMs ?? z.NEVER;
});

export function expected(what: string): (issue: { input?: unknown }) => string {
  return ({ input }) => (input === undefined ? MISSING : `expected ${what}, but found ${quote(input)}.`);
}

export function options<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error(issue) {
      if (issue.code !== "unrecognized_keys") return expected("a map of options")(issue);
      const [key = ""] = issue.keys;
      return `unknown option ${quote(key)}. ${suggest(key, Object.keys(shape))}`;
    },
  });
}

export function choice<const Name extends string>(what: string, names: readonly Name[]): z.ZodType<Name> {
  const error = ({ input }: { input?: unknown }): string =>
    `unknown ${what} ${quote(input)}. ${suggest(String(input), names)}`;
  return word.pipe(z.enum(names, { error }));
}

export function listOf<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(item, { error: expected("a list") }).min(1, "the list is empty.");
}

export function mapOf<Value extends z.ZodType>(value: Value): z.ZodRecord<z.ZodString, Value> {
  return z.record(z.string(), value, { error: expected("a map of names") });
}

/** `host` or `host:port`, one or a list. */
export const addresses = z.preprocess(
  (value) => (typeof value === "string" ? value.split(",").map((address) => address.trim()) : value),
  listOf(text.regex(/^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i, { error: expected("host:port") })),
);

/** `true`, or the paths of PEM files. Undefined is no TLS. */
export const tls = z.preprocess(
  (value) => {
    const { data: isOn } = flag.safeParse(value);
    return isOn === undefined ? value : isOn ? {} : undefined;
  },
  options({ ca: text, cert: text, key: text, server_name: text })
    .partial()
    .refine(({ cert, key }) => !cert === !key, "cert and key go together.")
    .optional(),
);

export type TlsSettings = NonNullable<z.output<typeof tls>>;

export const eventNames = z.union([text, z.array(text).min(1, "the list is empty.")], {
  error: expected("an event's name, or a list of names"),
});
