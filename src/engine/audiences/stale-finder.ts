import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { Published } from "../storage/published.ts";
import { walkPublished } from "../storage/published.ts";
import type { Shard } from "./shard.ts";

/** The walk pauses while a shard has this many stale keys waiting. */
const MAX_STALE = 1000;

interface Walk {
  /** The shards that have been waiting since the walk began. Any other shard has missed a part of it. */
  shards: Set<Shard>;
  pages: AsyncIterator<{ key: string; published: Published }[]>;
}

interface StaleFinderParts {
  store: Store;
  coordinator: Coordinator;
}

/** After a change of definitions, finds the profiles that have not been computed under the new ones. */
export class StaleFinder {
  readonly #parts: StaleFinderParts;
  readonly #generation: string;
  #walk: Walk | undefined;

  constructor(parts: StaleFinderParts, generation: string) {
    this.#parts = parts;
    this.#generation = generation;
  }

  /** Resolves to whether it made any progress. */
  async advance(shards: Map<number, Shard>): Promise<boolean> {
    const { store, coordinator } = this.#parts;
    const waiting = [...shards.values()].filter(({ needsSweep }) => needsSweep);
    if (!waiting.some((shard) => this.#walk?.shards.has(shard))) this.#walk = undefined;
    if (waiting.length === 0 || waiting.some(({ stale }) => stale.length > MAX_STALE)) return false;

    const covered = this.#walk?.shards ?? new Set(waiting);
    const coveredShardOf = (key: string): Shard | undefined => {
      const shard = shards.get(shardOf(coordinator, key));
      return shard && covered.has(shard) ? shard : undefined;
    };
    const walk = this.#walk ?? {
      shards: covered,
      pages: walkPublished(store, (key) => coveredShardOf(key) !== undefined),
    };
    // The walk is dropped if this page fails, since a failed iterator would look like one that has ended.
    this.#walk = undefined;
    const page = await walk.pages.next();
    if (page.done) {
      for (const shard of walk.shards) shard.isSwept = true;
      return true;
    }
    this.#walk = walk;
    for (const { key, published } of page.value) {
      const { of, profile } = published;
      if (profile ? profile.generation !== this.#generation : of === "") coveredShardOf(key)?.stale.push(key);
    }
    return true;
  }
}
