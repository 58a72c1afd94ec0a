import { LRUCache } from "lru-cache";
import type { Store } from "../../core/store.ts";
import { type Published, readPublished, writePublished } from "../storage/published.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { ActiveProfile } from "./active-profile.ts";

/** What a visitor with a few events takes. A larger profile takes the room of several. */
const USUAL_BYTES = 1400;
const BYTES_PER_ROW = 300;
const BYTES_PER_PROFILE = 400;
const BYTES_PER_KEY = 64;

export interface Cached {
  /** Its `counted` may be ahead of the stored one, since a row is not written for that alone. */
  row: Published | undefined;
  active: ActiveProfile | undefined;
}

/** The published rows of one shard's recent keys, with the summaries of its active profiles. Clearing it costs only speed. */
export class ProfileCache {
  readonly #store: Store;
  readonly #recent: LRUCache<string, Cached>;
  /** The step that is under way has written these, so they must not be dropped before it has committed. */
  readonly #uncommitted = new Map<string, Cached>();

  constructor(store: Store, profiles: number) {
    this.#store = store;
    this.#recent = new LRUCache({ maxSize: Math.ceil(profiles) * USUAL_BYTES, sizeCalculation: bytesOf });
  }

  get(key: string): Cached | undefined {
    return this.#recent.get(key) ?? this.#uncommitted.get(key);
  }

  /** Loads keys of this shard. Nothing may be written meanwhile, since it keeps what it reads. */
  load(keys: string[]): Promise<Cached[]> {
    return this.#entriesOf(keys, { keeps: true });
  }

  /** Reads keys of any shard, and keeps nothing. */
  async read(keys: string[]): Promise<(Published | undefined)[]> {
    return (await this.#entriesOf(keys, { keeps: false })).map(({ row }) => row);
  }

  remember(key: string, entry: Cached): void {
    this.#recent.set(key, entry);
    if (this.#uncommitted.has(key)) this.#uncommitted.set(key, entry);
  }

  write(transaction: ShardTransaction, key: string, entry: Cached): void {
    writePublished(transaction, key, entry.row);
    this.#recent.set(key, entry);
    this.#uncommitted.set(key, entry);
  }

  noteCommit(): void {
    this.#uncommitted.clear();
  }

  clear(): void {
    this.#recent.clear();
    this.#uncommitted.clear();
  }

  async #entriesOf(keys: string[], { keeps }: { keeps: boolean }): Promise<Cached[]> {
    const entries = keys.map((key) => this.get(key));
    const missing = keys.filter((_, index) => !entries[index]);
    const rows = missing.length > 0 ? await readPublished(this.#store, missing) : [];
    let next = 0;
    return entries.map((known, index) => {
      const entry = known ?? { row: rows[next++], active: undefined };
      if (keeps && !known && entry.row) this.#recent.set(keys[index] as string, entry);
      return entry;
    });
  }
}

function bytesOf({ row, active }: Cached): number {
  const keys = (row?.profile?.others.length ?? 0) + (row?.left?.keys.length ?? 0);
  return BYTES_PER_ROW + (row?.profile ? BYTES_PER_PROFILE : 0) + keys * BYTES_PER_KEY + (active?.bytes ?? 0);
}
