import { mapAtMost } from "../../util/groups.ts";
import type { LeaseTable } from "../storage/lease-table.ts";

const FREE = "";
const PARALLEL_CHANGES = 16;

/**
 * A lease on a shard lasts for as long as its holder keeps up its heartbeats. Each worker computes the same even
 * division of the shards by itself. It frees the shards that are not in its share, and takes the free ones that are.
 */
export class Leases {
  held: number[] = [];
  readonly #table: LeaseTable;
  readonly #name: string;
  readonly #shards: number[];

  constructor(table: LeaseTable, name: string, shardCount: number) {
    this.#table = table;
    this.#name = name;
    this.#shards = Array.from({ length: shardCount }, (_, shard) => shard);
  }

  /** `workers` names the live workers. It includes this server only if this server can work. */
  async rebalance(workers: string[]): Promise<void> {
    const holders = await this.#table.holders();
    const inOrder = workers.toSorted();
    const holds = await mapAtMost(this.#shards, PARALLEL_CHANGES, async (shard) => {
      const holder = holders.get(shard);
      const isDue = inOrder[shard % inOrder.length] === this.#name;
      const handTo = (next: string): Promise<boolean> => this.#table.handOver(shard, holder, next);
      if (holder !== this.#name) return isDue && !workers.includes(holder ?? FREE) && handTo(this.#name);
      if (!isDue) await handTo(FREE);
      return isDue;
    });
    this.held = this.#shards.filter((shard) => holds[shard]);
  }
}
