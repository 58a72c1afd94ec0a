import type { Mutation, Row, RowKey } from "../../core/store.ts";
import { getOne, type Range, type Store, scanOne, scanPages } from "../../core/store.ts";
import { type SequenceId, type SequenceIds, sequenceIdAt, timeOfSequenceId } from "./sequence-ids.ts";

// The `erasures` table has one row for each erasure, keyed by a sequence id.

const ERASURES: Range = { table: "erasures", partition: "all" };

const PURGED_ROW: RowKey = { table: "meta", partition: "installation", key: "purged" };
const PAGE_ROWS = 1000;

/** All that remains of an erased profile. */
export interface Erasure {
  /** Events dated before this are gone. */
  at: number;
  id: string;
  /** The keys that went with all their links. */
  own: string[];
  /** The keys whose events went, but which keep the links that other people's events have made. */
  shared: string[];
  /** Whatever was stored before this sequence id is gone too, even if a fast clock dated it later than `at`. */
  madeIn?: SequenceId;
  /** Orders the erasures of one key. It is `at`, unless the clock has gone back. */
  serial?: number;
  /** When the request had deleted the rows. From then on no read has seen the profile. */
  deletedAt?: number;
  /** The erasure came with a backup that holds nothing of the profile. */
  isPurged?: boolean;
}

export interface StoredErasure {
  sequenceId: SequenceId;
  erasure: Erasure;
}

export function erasureRow({ sequenceId, erasure }: StoredErasure): Mutation {
  return { ...ERASURES, key: sequenceId, value: JSON.stringify(erasure) };
}

/** An erasure of nobody, which has the store scrubbed. It is for when a copy of an erased person's data has been deleted. */
export function scrubRequestRows(store: Store, sequenceIds: SequenceIds, at: number): Mutation[] {
  return store.scrub
    ? [erasureRow({ sequenceId: sequenceIds.next(), erasure: { at, id: "", own: [], shared: [] } })]
    : [];
}

export function writeErasure(store: Store, stored: StoredErasure): Promise<void> {
  return store.write([erasureRow(stored)]);
}

export function decodeErasure({ key, value }: Row): StoredErasure {
  return { sequenceId: key, erasure: JSON.parse(value) };
}

/** Oldest first. */
export async function readErasures(
  store: Store,
  after: SequenceId | undefined,
  limit: number,
): Promise<StoredErasure[]> {
  return (await scanOne(store, { ...ERASURES, after, limit })).map(decodeErasure);
}

/** Reads all erasures after a sequence id, a page at a time. */
export async function* erasurePages(store: Store, after?: SequenceId): AsyncGenerator<StoredErasure[]> {
  for await (const rows of scanPages(store, { ...ERASURES, after }, PAGE_ROWS)) yield rows.map(decodeErasure);
}

/** The sequence id of the last erasure that is wholly done, with its second purge and its scrub. */
export function readPurgedThrough(store: Store): Promise<SequenceId | undefined> {
  return getOne(store, PURGED_ROW);
}

export function recordPurgedThrough(store: Store, sequenceId: SequenceId): Promise<void> {
  return store.write([{ ...PURGED_ROW, value: sequenceId }]);
}

export interface Dated {
  time: number;
  /** The earlier of `time` and the sender's own timestamp, which `time` may have corrected. */
  datedAt: number;
}

/** A key's last erasure. */
interface ErasedKey {
  at: number;
  serial: number;
  isShared: boolean;
  /** The serial of the last erasure that this store's feed must announce, or has announced. */
  toAnnounce: number | undefined;
  /** When the key was last erased as one of the person's own, and not as a shared one. */
  removedAt: number;
}

/** The erased keys, in memory, since every write is checked against them. */
export class Erased {
  readonly #store: Store;
  readonly #settlingMs: number;
  readonly #keys = new Map<string, ErasedKey>();
  #count = 0;
  #latest: SequenceId = "";

  constructor(store: Store, settlingMs: number) {
    this.#store = store;
    this.#settlingMs = settlingMs;
  }

  /** Reads the new erasures. It goes back by the settling time, because another server's row may land late. */
  async refresh(): Promise<void> {
    const after = this.#latest && sequenceIdAt(timeOfSequenceId(this.#latest) - this.#settlingMs);
    for await (const page of erasurePages(this.#store, after)) {
      for (const { erasure } of page) this.add(erasure);
      this.#latest = page.at(-1)?.sequenceId ?? this.#latest;
    }
  }

  add({ at, serial = at, own, shared, isPurged }: Erasure): void {
    const note = (key: string, isShared: boolean): void => {
      const known = this.#keys.get(key);
      if (known && (serial < known.serial || (serial === known.serial && at >= known.at))) return;
      const toAnnounce = isPurged ? known?.toAnnounce : serial;
      const removedAt = isShared ? Math.min(known?.removedAt ?? 0, at) : at;
      this.#count++;
      this.#keys.set(key, { at, serial, isShared, toAnnounce, removedAt });
    };
    for (const key of own) note(key, false);
    for (const key of shared) note(key, true);
  }

  get isEmpty(): boolean {
    return this.#keys.size === 0;
  }

  /** How many times it has learnt of a key's erasure. */
  get count(): number {
    return this.#count;
  }

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  /** The time of the key's last erasure, or 0. */
  timeOf(key: string): number {
    return this.#keys.get(key)?.at ?? 0;
  }

  /** The serial for a new erasure of these keys. */
  nextSerial(keys: string[], at: number): number {
    return keys.reduce((serial, key) => Math.max(serial, (this.#keys.get(key)?.serial ?? 0) + 1), at);
  }

  /** Whether the key's last erasure was of a person who only shared the key. */
  wasShared(key: string): boolean {
    return this.#keys.get(key)?.isShared ?? false;
  }

  /** Whether the identifier, with all its links, was erased after this time. */
  wasRemovedAfter(key: string, time: number): boolean {
    return time < (this.#keys.get(key)?.removedAt ?? 0);
  }

  /** The serial of the key's last erasure that this store's feed must announce, or has announced. */
  toAnnounce(key: string): number | undefined {
    return this.#keys.get(key)?.toAnnounce;
  }

  /** Whether an event with this anchor is a replay of one that was erased. */
  drops(anchorKey: string, { datedAt }: Pick<Dated, "datedAt">): boolean {
    return datedAt < this.timeOf(anchorKey);
  }
}
