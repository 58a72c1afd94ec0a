import { z } from "zod";
import { isObject, type Json } from "../json.ts";
import { duration, eventNames, flag, limit, options, text, timeWord } from "./fields.ts";

const MAX_TIMEOUT_MS = 60_000;

// No message here shows the value, which is, or may hold, a secret.
const url = text.refine(
  (value) => /^https?:$/.test(URL.parse(value)?.protocol ?? ""),
  "expected an address that begins with https:// or http://.",
);
const secret = text.regex(
  /^(whsec_)?([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
  'a signing secret is base64 with its padding, with or without "whsec_" before it. Make one with: openssl rand -base64 32',
);
const timeout = duration.pipe(z.number().max(MAX_TIMEOUT_MS, "it is at most 1m.")).prefault("15s");
const webhook = z
  .custom<unknown>((value) => isObject(value as Json), "expected a map with a url and secret.")
  .pipe(options({ url, secret, timeout }));

export const actionSettings = options({
  on: options({ event: eventNames, where: text, entered: text, exited: text }).partial(),
  audience: text.optional(),
  when: text.optional(),
  cap: options({ count: limit, window: timeWord.optional() }).optional(),
  public: flag.default(false),
  backfill: flag.default(false),
  payload: z.custom<Json>().optional(),
  webhook: webhook.optional(),
});

export type ActionSettings = z.output<typeof actionSettings>;
