import { type Range, type Store, scanPages } from "../../core/store.ts";
import { type Stamp, stampAt, timeOfStamp } from "../stamps.ts";

export const ERASURES: Range = { table: "erasures", partition: "all" };
/** Keys that have lost a link to an erased identifier, whose value the disk may still hold. */
export const UNSCRUBBED: Range = { table: "meta", partition: "unscrubbed" };

const PAGE_ROWS = 1000;

/** All that remains of an erased profile. */
export interface Erasure {
  /** Events dated before this are gone. */
  at: number;
  id: string;
  /** Keys. */
  own: string[];
  shared: string[];
  /** It came with a backup that holds nothing of the profile. */
  isPurged?: boolean;
}

export interface Dated {
  time: number;
  /** The earlier of that and the sender's timestamp, which may have been corrected. */
  datedAt: number;
}

/** The erased keys, in memory, since every write is checked against them. */
export class Erased {
  readonly #store: Store;
  readonly #settlingMs: number;
  readonly #times = new Map<string, number>();
  readonly #toAnnounce = new Map<string, number>();
  /** Their last erasure was of someone who only shared them. */
  readonly #shared = new Set<string>();
  #latest: Stamp = "";

  constructor(store: Store, settlingMs: number) {
    this.#store = store;
    this.#settlingMs = settlingMs;
  }

  async refresh(): Promise<void> {
    const after = this.#latest && stampAt(timeOfStamp(this.#latest) - this.#settlingMs);
    for await (const rows of scanPages(this.#store, { ...ERASURES, after }, PAGE_ROWS)) {
      for (const { value } of rows) this.add(JSON.parse(value));
      this.#latest = rows.at(-1)?.key ?? this.#latest;
    }
  }

  add({ at, own, shared, isPurged }: Erasure): void {
    for (const key of [...own, ...shared]) {
      if (at <= (this.#times.get(key) ?? 0)) continue;
      this.#times.set(key, at);
      if (shared.includes(key)) this.#shared.add(key);
      else this.#shared.delete(key);
      if (!isPurged) this.#toAnnounce.set(key, at);
    }
  }

  get isEmpty(): boolean {
    return this.#times.size === 0;
  }

  has(key: string): boolean {
    return this.#times.has(key);
  }

  wasShared(key: string): boolean {
    return this.#shared.has(key);
  }

  /** The time of the key's last erasure, if this store's feed has, or had, to tell of it. */
  toAnnounce(key: string): number | undefined {
    return this.#toAnnounce.get(key);
  }

  /** Whether an event with this anchor is one of those erased, come again. */
  drops(anchorKey: string, { datedAt }: Pick<Dated, "datedAt">): boolean {
    const at = this.#times.get(anchorKey);
    return at !== undefined && datedAt < at;
  }
}
