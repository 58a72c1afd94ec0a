import type { PartitionRow } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { shardOf } from "../coordination/coordinator.ts";
import { announcedRow, decodePublished } from "./published.ts";
import type { Shard } from "./shard.ts";

/** The walk waits while a shard has this many keys yet to look at. */
const MAX_STALE = 1000;

interface Walk {
  /** Those that it has covered from its start. */
  shards: Set<Shard>;
  pages: AsyncIterator<PartitionRow[]>;
}

/** After a change of definitions, finds the profiles that have not been judged by the new ones. */
export class StaleFinder {
  readonly #context: Context;
  readonly #generation: string;
  #walk: Walk | undefined;

  constructor(context: Context, generation: string) {
    this.#context = context;
    this.#generation = generation;
  }

  /** Resolves to whether it got anywhere. */
  async advance(shards: Map<number, Shard>): Promise<boolean> {
    const { store, coordinator } = this.#context;
    const waiting = [...shards.values()].filter(({ needsSweep }) => needsSweep);
    if (!waiting.some((shard) => this.#walk?.shards.has(shard))) this.#walk = undefined;
    if (waiting.length === 0 || waiting.some(({ stale }) => stale.length > MAX_STALE)) return false;

    const walk = this.#walk ?? {
      shards: new Set(waiting),
      pages: store.walk("published")[Symbol.asyncIterator](),
    };
    // A walk that has failed would pass for one that has ended.
    this.#walk = undefined;
    const page = await walk.pages.next();
    if (page.done) {
      for (const shard of walk.shards) shard.isSwept = true;
      return true;
    }
    this.#walk = walk;
    for (const { partition: key, key: rowKey, value } of page.value) {
      if (rowKey === announcedRow(key).key) continue;
      const shard = shards.get(shardOf(coordinator, key));
      if (!shard || !walk.shards.has(shard)) continue;
      const { of, standing } = decodePublished(key, value);
      if (standing ? standing.generation !== this.#generation : of === "") shard.stale.push(key);
    }
    return true;
  }
}
