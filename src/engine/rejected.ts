import { Batcher } from "../core/batcher.ts";
import type { Json } from "../core/json.ts";
import { sortableNumber } from "../core/order.ts";
import { type Mutation, type Range, type Store, scanOne } from "../core/store.ts";
import { isoTime } from "../core/timestamp.ts";
import type { Page, PageRequest } from "./page.ts";

const REJECTED: Range = { table: "rejected", partition: "0" };
const KEPT_REJECTIONS = 10_000;
const KEPT_CHARACTERS = 8192;
const KEPT_DEPTH = 40;
const SEQUENCE_DIGITS = 10;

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

/** The latest rejected events. Each new one pushes out the oldest, so junk cannot fill the disk. */
export class RejectedLog {
  readonly #store: Store;
  readonly #commits = new Batcher<string[]>((requests) =>
    this.#commit(requests.flat().slice(-KEPT_REJECTIONS)),
  );
  #nextSequence: number;

  private constructor(store: Store, nextSequence: number) {
    this.#store = store;
    this.#nextSequence = nextSequence;
  }

  static async open(store: Store): Promise<RejectedLog> {
    const [latest] = await scanOne(store, { ...REJECTED, reverse: true, limit: 1 });
    return new RejectedLog(store, latest ? Number.parseInt(latest.key, 36) + 1 : 0);
  }

  add(rejections: Rejection[]): Promise<void> {
    if (rejections.length === 0) return Promise.resolve();
    return this.#commits.submit(rejections.slice(-KEPT_REJECTIONS).map(encode));
  }

  /** Newest first. */
  async list({ limit, cursor }: PageRequest): Promise<Page<RejectedEvent>> {
    const rows = await scanOne(this.#store, { ...REJECTED, before: cursor, reverse: true, limit: limit + 1 });
    return {
      items: rows.slice(0, limit).map(({ value }) => JSON.parse(value)),
      next: rows.length > limit ? rows[limit - 1]?.key : undefined,
    };
  }

  idle(): Promise<void> {
    return this.#commits.idle();
  }

  async #commit(values: string[]): Promise<void> {
    const mutations = values.flatMap((value, index) => {
      const sequence = this.#nextSequence + index;
      const added = rowAt(sequence, value);
      return sequence < KEPT_REJECTIONS ? [added] : [rowAt(sequence - KEPT_REJECTIONS, undefined), added];
    });
    await this.#store.write(mutations);
    this.#nextSequence += values.length;
  }
}

function rowAt(sequence: number, value: string | undefined): Mutation {
  return { ...REJECTED, key: sortableNumber(sequence, SEQUENCE_DIGITS), value };
}

function encode({ reason, receivedAt, raw }: Rejection): string {
  const text = typeof raw === "string" ? raw : JSON.stringify(cutDeep(raw, KEPT_DEPTH));
  const kept = text.length > KEPT_CHARACTERS ? `${text.slice(0, KEPT_CHARACTERS)}…` : text;
  return JSON.stringify({ reason, receivedAt: isoTime(receivedAt), raw: kept } satisfies RejectedEvent);
}

/** `JSON.stringify` recurses, and an event may have been rejected for its depth. */
function cutDeep(value: Json, depth: number): Json {
  if (typeof value !== "object" || value === null) return value;
  if (depth === 0) return "…";
  if (Array.isArray(value)) return value.slice(0, KEPT_CHARACTERS).map((item) => cutDeep(item, depth - 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cutDeep(item, depth - 1)]));
}
