import { z } from "zod";
import { isObject, type Json } from "../json.ts";
import { choice, duration, listOf, mapOf, options, text, word } from "./fields.ts";

const MAX_TIMEOUT_MS = 60_000;
const METHODS = ["post", "put", "patch", "delete", "get"] as const;
const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600 };
/** Backstitch or HTTP itself sets these. */
const RESERVED_HEADER =
  /^(host|connection|content-length|transfer-encoding|expect|webhook-(id|timestamp|signature))$/i;

// No message here shows the value, which is, or may hold, a secret.
const secret = text.regex(
  /^(whsec_)?([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
  'a signing secret is base64 with its padding, with or without "whsec_" before it. Make one with: openssl rand -base64 32',
);

const headers = mapOf(text.trim().regex(/^[ -~]+$/, "a header's value is one line of ASCII.")).superRefine(
  (map, context) => {
    for (const name of Object.keys(map)) {
      if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
        context.addIssue({
          code: "custom",
          message: "a header is written Name: value, with a space after the colon.",
        });
      if (RESERVED_HEADER.test(name))
        context.addIssue({ code: "custom", path: [name], message: "this header is set for you." });
    }
  },
);

const rate = word.transform((value, context) => {
  const [, count, unit = ""] = /^([1-9]\d{0,6}) ?\/ ?([smh])$/.exec(value) ?? [];
  if (count) return Number(count) / (SECONDS_IN[unit] as number);
  context.addIssue("a rate is written as 10/s, 600/m or 1000/h.");
  return z.NEVER;
});

export const webhookSettings = z
  .custom<unknown>((value) => isObject(value as Json), "expected a map with a url and secret.")
  .pipe(
    options({
      url: text,
      method: choice("method", METHODS).default("post"),
      headers: headers.optional(),
      body: z.custom<Json>().optional(),
      secret: z
        .preprocess((value) => (typeof value === "string" ? [value] : value), listOf(secret))
        .optional(),
      rate: rate.optional(),
      timeout: duration.pipe(z.number().max(MAX_TIMEOUT_MS, "it is at most 1m.")).prefault("15s"),
    }),
  );

export type WebhookSettings = z.output<typeof webhookSettings>;
