import { type Range, type Store, scanAll } from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";

const LEASES: Range = { table: "meta", partition: "leases" };
const FREE = "";
const PARALLEL_CHANGES = 16;

/**
 * A shard's row names its holder, and the lease lasts while that server stays on the roster. Each worker
 * works out the same fair division by itself, frees the shards that are not its due, and takes those that are.
 */
export class Leases {
  held: number[] = [];
  readonly #store: Store;
  readonly #name: string;
  readonly #shards: number[];

  constructor(store: Store, name: string, shardCount: number) {
    this.#store = store;
    this.#name = name;
    this.#shards = Array.from({ length: shardCount }, (_, shard) => shard);
  }

  /** `workers` are the live ones, with or without this server. */
  async rebalance(workers: string[]): Promise<void> {
    const holders = new Map(
      (await scanAll(this.#store, LEASES)).map(({ key, value }) => [Number(key), value]),
    );
    const inTurn = workers.toSorted();
    const holds = await mapAtMost(this.#shards, PARALLEL_CHANGES, async (shard) => {
      const holder = holders.get(shard);
      const isDue = inTurn[shard % inTurn.length] === this.#name;
      const handTo = (next: string): Promise<boolean> =>
        this.#store.compareAndSet({ ...LEASES, key: String(shard) }, holder, next);
      if (holder !== this.#name) return isDue && !workers.includes(holder ?? FREE) && handTo(this.#name);
      if (!isDue) await handTo(FREE);
      return isDue;
    });
    this.held = this.#shards.filter((shard) => holds[shard]);
  }
}
