import { Batcher } from "../core/batcher.ts";
import type { Json } from "../core/json.ts";
import { type Range, scanOne, scanPages } from "../core/store.ts";
import { isoTime } from "../core/timestamp.ts";
import type { Context } from "./context.ts";
import type { Page, PageRequest } from "./page.ts";
import { newestFirst } from "./stamps.ts";

const REJECTED: Range = { table: "rejected", partition: "latest" };
const KEPT_REJECTIONS = 10_000;
/** Old ones are deleted this many at a time, as one range. */
const TRIMMED_TOGETHER = 1000;
const KEPT_CHARACTERS = 8192;
const KEPT_DEPTH = 40;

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

/** The latest rejected events. New ones push out the oldest, so junk cannot fill the disk. */
export class RejectedLog {
  readonly #context: Context;
  readonly #commits = new Batcher<string[]>((requests) =>
    this.#commit(requests.flat().slice(-KEPT_REJECTIONS)),
  );
  /** Oldest first. Other servers add more, so whatever is older than enough of these can surely go. */
  #knownKeys: string[] | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  add(rejections: Rejection[]): Promise<void> {
    if (rejections.length === 0) return Promise.resolve();
    return this.#commits.submit(rejections.slice(-KEPT_REJECTIONS).map(encode));
  }

  /** Newest first. A cursor is how many have been listed, and the key of the last. */
  async list({ limit, cursor = "0 " }: PageRequest): Promise<Page<RejectedEvent>> {
    const [count, after] = cursor.split(" ");
    const listed = Math.min(Number(count) || 0, KEPT_REJECTIONS - 1);
    const rows = await scanOne(this.#context.store, {
      ...REJECTED,
      after,
      limit: Math.min(limit + 1, KEPT_REJECTIONS - listed),
    });
    return {
      items: rows.slice(0, limit).map(({ value }) => JSON.parse(value)),
      next: rows.length > limit ? `${listed + limit} ${rows[limit - 1]?.key}` : undefined,
    };
  }

  /** Deletes those from before a time that mention any of these values, as a whole word in any case or encoding. */
  async forget(values: string[], before: number): Promise<void> {
    const { store } = this.#context;
    if (values.length === 0) return;
    const spellings = values.flatMap((value) => [
      value,
      encodeURIComponent(value),
      JSON.stringify(value).slice(1, -1),
    ]);
    const escaped = [...new Set(spellings)].map((spelling) =>
      spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"),
    );
    const mention = new RegExp(`(?<![a-z0-9])(?:${escaped.join("|")})(?![a-z0-9])`, "i");
    for await (const rows of scanPages(store, REJECTED, TRIMMED_TOGETHER)) {
      const doomed = rows.filter(({ value }) => {
        const { raw, reason, receivedAt } = JSON.parse(value) as RejectedEvent;
        return Date.parse(receivedAt) < before && mention.test(`${raw} ${reason} ${base64In(raw)}`);
      });
      if (doomed.length > 0)
        await store.write(doomed.map(({ key }) => ({ ...REJECTED, key, value: undefined })));
    }
  }

  idle(): Promise<void> {
    return this.#commits.idle();
  }

  async #commit(values: string[]): Promise<void> {
    const { store, stamps, fleet } = this.#context;
    fleet.checkReady();
    this.#knownKeys ??= await this.#storedKeys();
    const rows = values.map((value) => ({ ...REJECTED, key: newestFirst(stamps.next()), value }));
    await store.write(rows);
    for (const { key } of rows) this.#knownKeys.push(key);
    if (this.#knownKeys.length < KEPT_REJECTIONS + TRIMMED_TOGETHER) return;
    this.#knownKeys = this.#knownKeys.sort().slice(0, KEPT_REJECTIONS).reverse();
    await store.deleteRange({ ...REJECTED, after: this.#knownKeys[0] });
  }

  async #storedKeys(): Promise<string[]> {
    const keys: string[] = [];
    for await (const rows of scanPages(this.#context.store, REJECTED, TRIMMED_TOGETHER)) {
      if (keys.push(...rows.map(({ key }) => key)) >= KEPT_REJECTIONS + TRIMMED_TOGETHER) break;
    }
    return keys.reverse();
  }
}

/** Snowplow's trackers wrap events and contexts in base64. */
function base64In(text: string): string {
  const runs =
    text
      .replace(/%2B/gi, "+")
      .replace(/%2F/gi, "/")
      .match(/[\w+/-]{16,}/g) ?? [];
  return runs.map((run) => Buffer.from(run, "base64").toString()).join(" ");
}

function encode({ reason, receivedAt, raw }: Rejection): string {
  return JSON.stringify({
    reason,
    receivedAt: isoTime(receivedAt),
    raw: keptText(raw),
  } satisfies RejectedEvent);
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
