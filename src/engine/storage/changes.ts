import type { EntityName } from "../../core/entities/ids.ts";
import { sortableNumber } from "../../core/sort-key.ts";
import { type Mutation, type Range, type Store, scanOne } from "../../core/store.ts";
import type { Trimmer } from "./trimmer.ts";

// The `changes` table, which is the change feed. Each shard has a partition, and each row is a page of changes. A
// shard's pages are numbered without gaps, so a reader can tell that it has missed none.

const PAGE_DIGITS = 8;
export const PAGES_PER_SCAN = 32;
/** For each shard, how many pages have been sent to Kafka. */
const SENT: Range = { table: "meta", partition: "sent" };

export type Cause = "definition" | "import" | "identity" | "event" | "time";

export interface FeedChange {
  id: string;
  type: "entered" | "exited" | "merged" | "split" | "erased";
  profile: string;
  /** It is added on reading, to a change of an entity. It is null once nothing is left of the entity. */
  entity?: EntityName | null;
  audience: string | null;
  /** For `merged`, the id of the profile that took this one's place. */
  into?: string;
  time: string;
  cause: Cause;
}

export interface FeedPage {
  shard: number;
  number: number;
  changes: FeedChange[];
  /** For each audience in this page, the page before it that has a change of that audience. */
  earlierPages: Map<string | null, number>;
}

/** An audience's first change in a page has `earlierPage`, so that a quiet audience can be followed back through a busy feed. */
type StoredChange = Omit<FeedChange, "id"> & { earlierPage?: number | undefined };

function feedOf(shard: number): Range {
  return { table: "changes", partition: String(shard) };
}

function pageKey(page: number): string {
  return sortableNumber(page, PAGE_DIGITS);
}

/** A change's id is not stored, since its place in the feed gives it. `latestPages` is brought up to date. */
export function feedPageRow(
  shard: number,
  page: number,
  changes: Omit<FeedChange, "id">[],
  latestPages: Map<string, number>,
): Mutation {
  const stored = changes.map((change): StoredChange => {
    if (change.audience === null || latestPages.get(change.audience) === page) return change;
    const earlierPage = latestPages.get(change.audience);
    latestPages.set(change.audience, page);
    return { ...change, earlierPage };
  });
  return { ...feedOf(shard), key: pageKey(page), value: JSON.stringify(stored) };
}

/** Reads up to `PAGES_PER_SCAN` of the pages that are still kept, from number `from` and before number `before`. */
export async function readFeedPages(
  store: Store,
  shard: number,
  from: number,
  before: number,
): Promise<FeedPage[]> {
  if (from >= before) return [];
  const after = from > 0 ? pageKey(from - 1) : undefined;
  const rows = await scanOne(store, {
    ...feedOf(shard),
    after,
    before: pageKey(before),
    limit: PAGES_PER_SCAN,
  });
  return rows.map(({ key, value }) => {
    const number = Number.parseInt(key, 36);
    const stored: StoredChange[] = JSON.parse(value);
    const earlierPages: FeedPage["earlierPages"] = new Map();
    const changes = stored.map(({ earlierPage, ...change }, index) => {
      if (earlierPage !== undefined) earlierPages.set(change.audience, earlierPage);
      return { id: `${shard}-${number}-${index}`, ...change };
    });
    return { shard, number, changes, earlierPages };
  });
}

/** For each shard, the number of its oldest page that is still kept, if it has any. */
export async function oldestFeedPages(store: Store, shardCount: number): Promise<(number | undefined)[]> {
  const scans = Array.from({ length: shardCount }, (_, shard) => ({ ...feedOf(shard), limit: 1 }));
  return (await store.scan(scans)).map(([first]) => first && Number.parseInt(first.key, 36));
}

export function trimFeed(trimmer: Trimmer, shard: number, firstKept: number): Promise<void> {
  return trimmer.trim(feedOf(shard), pageKey(firstKept));
}

export async function readSentPages(store: Store, shards: number[]): Promise<number[]> {
  const values = await store.get(shards.map((shard) => ({ ...SENT, key: String(shard) })));
  return values.map((value) => Number(value ?? 0));
}

export function recordSentPages(store: Store, shard: number, pages: number): Promise<void> {
  return store.write([{ ...SENT, key: String(shard), value: String(pages), version: pages }]);
}
