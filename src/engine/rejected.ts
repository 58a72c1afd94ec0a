import querystring from "node:querystring";
import type { Json } from "../core/json.ts";
import { isoTime } from "../core/timestamp.ts";
import type { Context } from "./context.ts";
import { LatestRows } from "./latest-rows.ts";
import type { Page, PageRequest } from "./page.ts";

const KEPT_REJECTIONS = 10_000;
const KEPT_CHARACTERS = 8192;
const KEPT_DEPTH = 40;
/** They nest: a URL in JSON, in base64, in a pixel's query. */
const DECODINGS: ((text: string) => string)[] = [querystring.unescape, jsonUnescaped, base64In];
const DECODING_DEPTH = 4;

export interface Rejection {
  reason: string;
  receivedAt: number;
  /** Text is kept as it is; anything else as JSON. */
  raw: Json;
}

export interface RejectedEvent {
  reason: string;
  receivedAt: string;
  raw: string;
}

/** The latest rejected events. */
export class RejectedLog {
  readonly #rows: LatestRows<RejectedEvent>;

  constructor(context: Context) {
    this.#rows = new LatestRows(context, { table: "rejected", partition: "latest" }, KEPT_REJECTIONS);
  }

  add(rejections: Rejection[]): Promise<void> {
    return this.#rows.add(
      rejections.slice(-KEPT_REJECTIONS).map(({ reason, receivedAt, raw }) => ({
        reason,
        receivedAt: isoTime(receivedAt),
        raw: keptText(raw),
      })),
    );
  }

  /** Newest first. */
  list(request: PageRequest): Promise<Page<RejectedEvent>> {
    return this.#rows.list(request);
  }

  /** Deletes those from before a time that mention any of these values, as a whole word in any case or encoding. */
  async forget(values: string[], before: number): Promise<void> {
    if (values.length === 0) return;
    const spellings = values.flatMap((value) => [value, value.replaceAll(" ", "+")]);
    const escaped = [...new Set(spellings)].map((spelling) =>
      spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"),
    );
    const mention = new RegExp(`(?<![a-z0-9])(?:${escaped.join("|")})(?![a-z0-9])`, "i");
    const isMentioned = (text: string, depth: number): boolean =>
      mention.test(text) ||
      (depth > 0 &&
        DECODINGS.some((decode) => {
          const decoded = decode(text);
          return decoded !== text && isMentioned(decoded, depth - 1);
        }));
    await this.#rows.remove(
      ({ raw, reason, receivedAt }) =>
        Date.parse(receivedAt) < before && isMentioned(`${raw} ${reason}`, DECODING_DEPTH),
    );
  }

  idle(): Promise<void> {
    return this.#rows.idle();
  }
}

function jsonUnescaped(text: string): string {
  return text.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`));
}

/** Snowplow's trackers wrap events and contexts in base64. */
function base64In(text: string): string {
  const runs = text.match(/[\w+/-]{16,}/g) ?? [];
  return runs.map((run) => Buffer.from(run, "base64").toString()).join(" ");
}

export function keptText(raw: Json): string {
  const text = typeof raw === "string" ? raw : JSON.stringify(cutDeep(raw, KEPT_DEPTH));
  return text.length > KEPT_CHARACTERS ? `${text.slice(0, KEPT_CHARACTERS)}…` : text;
}

/** `JSON.stringify` recurses, and an event may have been rejected for its depth. */
function cutDeep(value: Json, depth: number): Json {
  if (typeof value !== "object" || value === null) return value;
  if (depth === 0) return "…";
  if (Array.isArray(value)) return value.slice(0, KEPT_CHARACTERS).map((item) => cutDeep(item, depth - 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cutDeep(item, depth - 1)]));
}
