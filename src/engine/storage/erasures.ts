import { type Range, type Store, scanPages } from "../../core/store.ts";
import { type SequenceId, sequenceIdAt, timeOfSequenceId } from "./sequence-ids.ts";

export const ERASURES: Range = { table: "erasures", partition: "all" };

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
  /** Whatever was stored before this stamp is gone too, even if a clock that was ahead dated it later than `at`. */
  madeIn?: SequenceId;
  /** Orders the erasures of one key. It is `at`, unless the clock has gone back. */
  serial?: number;
  /** When the request had deleted the rows. From then on no read has seen the profile. */
  deletedAt?: number;
  /** It came with a backup that holds nothing of the profile. */
  isPurged?: boolean;
}

export interface Dated {
  time: number;
  /** The earlier of that and the sender's timestamp, which may have been corrected. */
  datedAt: number;
}

/** A key's last erasure. */
interface ErasedKey {
  at: number;
  serial: number;
  isShared: boolean;
  /** The serial of the last erasure that this store's feed has, or had, to tell of. */
  toAnnounce: number | undefined;
  /** When it was last erased as someone's own. */
  removedAt: number;
}

/** The erased keys, in memory, since every write is checked against them. */
export class Erased {
  readonly #store: Store;
  readonly #settlingMs: number;
  readonly #keys = new Map<string, ErasedKey>();
  #latest: SequenceId = "";

  constructor(store: Store, settlingMs: number) {
    this.#store = store;
    this.#settlingMs = settlingMs;
  }

  async refresh(): Promise<void> {
    const after = this.#latest && sequenceIdAt(timeOfSequenceId(this.#latest) - this.#settlingMs);
    for await (const rows of scanPages(this.#store, { ...ERASURES, after }, PAGE_ROWS)) {
      for (const { value } of rows) this.add(JSON.parse(value));
      this.#latest = rows.at(-1)?.key ?? this.#latest;
    }
  }

  add({ at, serial = at, own, shared, isPurged }: Erasure): void {
    const note = (key: string, isShared: boolean): void => {
      const known = this.#keys.get(key);
      if (known && (serial < known.serial || (serial === known.serial && at >= known.at))) return;
      const toAnnounce = isPurged ? known?.toAnnounce : serial;
      const removedAt = isShared ? Math.min(known?.removedAt ?? 0, at) : at;
      this.#keys.set(key, { at, serial, isShared, toAnnounce, removedAt });
    };
    for (const key of own) note(key, false);
    for (const key of shared) note(key, true);
  }

  get isEmpty(): boolean {
    return this.#keys.size === 0;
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

  /** Whether its last erasure was of someone who only shared it. */
  wasShared(key: string): boolean {
    return this.#keys.get(key)?.isShared ?? false;
  }

  /** Whether the identifier, with all its links, was erased after this time. */
  wasRemovedAfter(key: string, time: number): boolean {
    return time < (this.#keys.get(key)?.removedAt ?? 0);
  }

  /** The serial of the key's last erasure, if this store's feed has, or had, to tell of it. */
  toAnnounce(key: string): number | undefined {
    return this.#keys.get(key)?.toAnnounce;
  }

  /** Whether an event with this anchor is one of those erased, come again. */
  drops(anchorKey: string, { datedAt }: Pick<Dated, "datedAt">): boolean {
    return datedAt < this.timeOf(anchorKey);
  }
}
