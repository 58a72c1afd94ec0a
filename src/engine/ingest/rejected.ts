import type { Config } from "../../core/config/config.ts";
import type { Json } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import { Batcher } from "../../util/batcher.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { CappedLog } from "../storage/capped-log.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import type { RejectedEvent } from "../storage/rejected-events.ts";
import { KEPT_REJECTIONS } from "../storage/rejected-events.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { Mentions, Sought } from "./mentions.ts";

const KEPT_CHARACTERS = 8192;
const KEPT_DEPTH = 40;
/** When text is cut, identifiers from the part that is lost may overwrite some of its last characters, up to this many. */
const ENDING_CHARACTERS = 2048;
const IDENTIFIER_FIELD =
  /"(?:userId|anonymousId|email|uid|duid)"\s?:\s?(?:"[^"]{1,256}"|\d{1,256})|&d?uid=[^&\s]{1,256}/g;
/** The index is kept for long enough that erasures which come together share it. Its memory is then freed. */
const INDEX_LIFE_MS = 60_000;

export interface Rejection {
  reason: string;
  receivedAt: number;
  /** Text is kept as it is; anything else as JSON. */
  raw: Json;
}

export interface RejectedLogParts {
  /** A reload replaces it, so it is read anew each time. */
  readonly config: Config;
}

interface Forgetting {
  sought: Sought[];
  before: number;
}

/** Hashes of what each stored rejection mentions, by its row's key. */
interface Index {
  hashes: Map<string, Int32Array>;
  /** The index has all the rejections that were stored before this sequence id. */
  readBefore: SequenceId;
}

/** The latest rejected events. */
export class RejectedLog {
  readonly #rows: CappedLog<RejectedEvent>;
  readonly #parts: RejectedLogParts;
  readonly #erasures = new Batcher<Forgetting>((erasures) => this.#forgetAll(erasures));
  #index: Index | undefined;

  constructor(parts: RejectedLogParts, rows: CappedLog<RejectedEvent>) {
    this.#parts = parts;
    this.#rows = rows;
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

  /** Deletes the rejections from before a time that mention any of these values. `mentions.ts` defines a mention. */
  async forget(values: string[], before: number): Promise<void> {
    if (values.length > 0)
      await this.#erasures.submit({ sought: values.map((value) => new Sought(value)), before });
  }

  async idle(): Promise<void> {
    await Promise.all([this.#rows.idle(), this.#erasures.idle()]);
  }

  async #forgetAll(erasures: Forgetting[]): Promise<void> {
    const { identity } = this.#parts.config;
    const sought = erasures.flatMap((erasure) => erasure.sought);
    const suspects: string[] = [];
    for (const [key, hashes] of await this.#currentHashes()) {
      if (shouldYield()) await yieldToOthers();
      if (sought.some((each) => each.mayBeIn(hashes))) suspects.push(key);
    }
    await this.#rows.removeAmong(suspects, (rejected) => {
      const mentions = new Mentions(rejected, identity);
      const time = Date.parse(rejected.receivedAt);
      return erasures.some(
        ({ sought, before }) => time < before && sought.some((each) => mentions.holds(each)),
      );
    });
  }

  /** Decodes only the rejections that have come since the last erasure, if that was recent. */
  async #currentHashes(): Promise<Index["hashes"]> {
    const { identity } = this.#parts.config;
    if (!this.#index) {
      this.#index = { hashes: new Map(), readBefore: "" };
      setTimeout(() => {
        this.#index = undefined;
      }, INDEX_LIFE_MS).unref();
    }
    const index = this.#index;
    index.readBefore = await this.#rows.visitSince(index.readBefore, (key, read) => {
      if (!index.hashes.has(key)) index.hashes.set(key, new Mentions(read(), identity).hashes());
    });
    return index.hashes;
  }
}

/** Text that is cut ends with the identifiers that were in the rest, so that an erasure still finds it. */
export function keptText(raw: Json): string {
  const text = typeof raw === "string" ? raw : JSON.stringify(cutDeep(raw, KEPT_DEPTH));
  if (text.length <= KEPT_CHARACTERS) return text;
  const rest = text.slice(KEPT_CHARACTERS - ENDING_CHARACTERS);
  let ending = "";
  for (const [field] of rest.matchAll(IDENTIFIER_FIELD)) {
    if (ending.length + field.length > ENDING_CHARACTERS / 2) break;
    if (!ending.includes(`${field} `)) ending += `… ${field} `;
  }
  return `${text.slice(0, KEPT_CHARACTERS - ending.length)}${ending}…`;
}

/** `JSON.stringify` recurses, and an event may have been rejected for its depth. */
function cutDeep(value: Json, depth: number): Json {
  if (typeof value !== "object" || value === null) return value;
  if (depth === 0) return "…";
  if (Array.isArray(value)) return value.slice(0, KEPT_CHARACTERS).map((item) => cutDeep(item, depth - 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cutDeep(item, depth - 1)]));
}
