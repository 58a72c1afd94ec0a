import { type Range, type Store, scanAll } from "../../core/store.ts";

const LEASES: Range = { table: "meta", partition: "leases" };

/** Each shard that has ever been leased has a row in `meta`, which names the server that holds it. */
export class LeaseTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async holders(): Promise<Map<number, string>> {
    return new Map((await scanAll(this.#store, LEASES)).map(({ key, value }) => [Number(key), value]));
  }

  holdersOf(shards: number[]): Promise<(string | undefined)[]> {
    return this.#store.get(shards.map((shard) => ({ ...LEASES, key: String(shard) })));
  }

  /** Resolves to false, and changes nothing, if the shard's holder is no longer `from`. */
  handOver(shard: number, from: string | undefined, to: string): Promise<boolean> {
    return this.#store.compareAndSet({ ...LEASES, key: String(shard) }, from, to);
  }
}
