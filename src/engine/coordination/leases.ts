import { groupBy, mapAtMost } from "../../util/groups.ts";
import type { LeaseTable } from "../storage/lease-table.ts";
import type { Assignment } from "../storage/roster-table.ts";

const FREE = "";
const PARALLEL_CHANGES = 16;

/** Each leased shard's holder. */
export type Holders = Map<number, string>;

/**
 * A lease on a shard lasts for as long as its holder keeps up its heartbeats. The leader divides the shards evenly, and
 * frees the leases of dead workers. Each worker frees the shards that are not due to it, and takes the free ones that
 * are. So a shard moves between two live workers only after the first has let it go.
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

  /** A worker's part. It reads only the leases that may have to change, which is usually none. */
  async follow({ due, misplaced }: Assignment): Promise<void> {
    const isDue = new Set(due);
    const held = new Set(this.held);
    const changed = this.#shards.filter((shard) => isDue.has(shard) !== held.has(shard));
    const shards = [...new Set([...changed, ...misplaced])];
    if (shards.length === 0) return;
    this.held = this.held.filter((shard) => isDue.has(shard));
    const holders = await this.#table.holdersOf(shards);
    await mapAtMost([...shards.entries()], PARALLEL_CHANGES, async ([index, shard]) => {
      if (await this.#correct(shard, holders[index], isDue.has(shard))) held.add(shard);
      else held.delete(shard);
    });
    this.held = this.#shards.filter((shard) => held.has(shard));
  }

  /** The leader's view of every lease. */
  async holders(): Promise<Holders> {
    return new Map([...(await this.#table.holders())].filter(([, holder]) => holder !== FREE));
  }

  /** The leader's division of the shards. It depends only on the workers' names, so a new leader moves no shard. */
  divide(workers: string[], holders: Holders): Map<string, Assignment> {
    const inOrder = workers.toSorted();
    const dueTo = (shard: number): string | undefined => inOrder[shard % inOrder.length];
    const due = groupBy(this.#shards, dueTo);
    const misplaced = this.#shards.filter((shard) => holders.get(shard) !== dueTo(shard));
    const toTake = groupBy(misplaced, dueTo);
    const toFree = groupBy(misplaced, (shard) => holders.get(shard));
    const assignmentOf = (name: string): Assignment => ({
      due: due.get(name) ?? [],
      misplaced: [...(toTake.get(name) ?? []), ...(toFree.get(name) ?? [])],
    });
    return new Map(workers.map((name) => [name, assignmentOf(name)]));
  }

  /** The leader frees the leases whose holders are not among the live workers. */
  async freeAbandoned(workers: string[], holders: Holders): Promise<void> {
    const live = new Set(workers);
    const abandoned = [...holders].filter(([, holder]) => !live.has(holder));
    await mapAtMost(abandoned, PARALLEL_CHANGES, ([shard, holder]) =>
      this.#table.handOver(shard, holder, FREE),
    );
  }

  /** Takes a free lease that is due, or frees one that is not. Resolves to whether this worker now holds it. */
  async #correct(shard: number, holder: string | undefined, isDue: boolean): Promise<boolean> {
    const handTo = (next: string): Promise<boolean> => this.#table.handOver(shard, holder, next);
    if (holder !== this.#name) return isDue && (holder ?? FREE) === FREE && handTo(this.#name);
    if (!isDue) await handTo(FREE);
    return isDue;
  }
}
