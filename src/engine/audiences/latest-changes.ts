import { compareText } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { type FeedChange, type FeedPage, PAGES_PER_SCAN, readFeedPages } from "../storage/changes.ts";
import type { Erased } from "../storage/erasures.ts";
import { readShardStates, type ShardState } from "../storage/shard-states.ts";

/** The pages of store format 3 do not point to earlier ones, so this many of the latest are searched, in all shards together. */
const SEARCHED_PAGES = 512;

export interface PastChange extends FeedChange {
  /** The profile has been erased since. Its id may be in use again, by someone whom this change is not about. */
  erased: boolean;
}

interface LatestChangesParts {
  store: Store;
  coordinator: Coordinator;
  erased: Erased;
}

/** An audience's latest entries and exits that the feed still has, newest first. */
export async function latestChanges(
  parts: LatestChangesParts,
  audience: string,
  limit: number,
): Promise<PastChange[]> {
  const { store, coordinator, erased } = parts;
  const states = await readShardStates(store, coordinator.shardCount);
  const shares = states.map(async (state, shard) => {
    const found: FeedChange[] = [];
    const erasures = new Set<string>();
    const noteErasures = ({ changes }: FeedPage): void => {
      for (const { type, profile, time } of changes) if (type === "erased") erasures.add(profile + time);
    };
    for await (const page of pagesWith(parts, audience, shard, state)) {
      found.push(...page.changes.filter((change) => change.audience === audience).reverse());
      noteErasures(page);
      // An erasure's own exits follow its `erased` change, which may be at the end of the page before.
      if (!erased.isEmpty && page.number > 0 && page.changes[0]?.type === "exited")
        (await readFeedPages(store, shard, page.number - 1, page.number)).forEach(noteErasures);
      if (found.length >= limit) break;
    }
    return found.map((change) => ({
      ...change,
      erased:
        Date.parse(change.time) < erased.timeOf(change.profile) ||
        (change.type === "exited" && erasures.has(change.profile + change.time)),
    }));
  });
  return (await Promise.all(shares))
    .flat()
    .sort((a, b) => compareText(b.time, a.time))
    .slice(0, limit);
}

/** A shard's pages that have a change of the audience, newest first. */
async function* pagesWith(
  { store, coordinator }: LatestChangesParts,
  audience: string,
  shard: number,
  { feedPages, latestPages }: ShardState,
): AsyncGenerator<FeedPage> {
  let before = feedPages;
  for (let next = new Map(latestPages).get(audience); next !== undefined; ) {
    const [page] = await readFeedPages(store, shard, next, next + 1);
    if (!page) return;
    yield page;
    before = next;
    next = page.earlierPages.get(audience);
  }
  const first = Math.max(feedPages - Math.ceil(SEARCHED_PAGES / coordinator.shardCount), 0);
  for (; before > first; before -= PAGES_PER_SCAN) {
    const pages = await readFeedPages(store, shard, Math.max(before - PAGES_PER_SCAN, first), before);
    yield* pages.filter(({ changes }) => changes.some((change) => change.audience === audience)).reverse();
  }
}
