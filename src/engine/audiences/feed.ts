import { UserError } from "../../core/errors.ts";
import { compareText } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { FeedChange, FeedPage } from "../storage/changes.ts";
import { oldestFeedPages, readFeedPages } from "../storage/changes.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import type { Erased } from "../storage/erasures.ts";
import { readShardStates } from "../storage/shard-states.ts";
import { throttledStore } from "../storage/throttled-store.ts";
import { FeedWatcher, type PageCounts } from "./feed-watcher.ts";
import { latestChanges, type PastChange } from "./latest-changes.ts";
import { withEntityNames } from "./named-changes.ts";

/** For each shard, the next page and the next change in it. */
export type FeedCursor = [page: number, index: number][];

export class CursorExpired extends UserError {}

interface FeedParts {
  store: Store;
  coordinator: Coordinator;
  erased: Erased;
  entities: EntityTable;
}

/** Reads the changes of all shards. All the changes of one profile are in one shard, so they come in order. */
export class Feed {
  readonly #parts: FeedParts;
  readonly #watcher: FeedWatcher;
  /** The scans that are under way. Streams that are woken together ask for the same pages, and share one scan. */
  readonly #scans = new Map<string, Promise<FeedPage[]>>();

  constructor(parts: FeedParts) {
    this.#parts = parts;
    this.#watcher = new FeedWatcher(() => this.#pageCounts(), parts.coordinator.policy.feedPollMs);
  }

  /** Wakes the streams. It must be called whenever a step of this server's may have added pages to the feed. */
  notify(): void {
    this.#watcher.notify();
  }

  /** A cursor at the oldest change that is still kept, or past the latest change. */
  async cursorAt(end: "oldest" | "latest"): Promise<FeedCursor> {
    const counts = await this.#pageCounts();
    const oldest = end === "oldest" ? await oldestFeedPages(this.#parts.store, counts.length) : [];
    return counts.map((count, shard) => [Math.min(oldest[shard] ?? count, count), 0]);
  }

  /** An audience's latest entries and exits, newest first. */
  async latestOf(audience: string, limit: number): Promise<PastChange[]> {
    const { store, coordinator, erased, entities } = this.#parts;
    return withEntityNames(
      entities,
      await latestChanges({ store: throttledStore(store), coordinator, erased }, audience, limit),
    );
  }

  /** Yields every change after the cursor that exists now, and moves the cursor past each change as it is yielded. */
  async *read(cursor: FeedCursor): AsyncGenerator<FeedChange> {
    const counts = await this.#pageCounts();
    if (cursor.length !== counts.length || cursor.some(([page], shard) => page > (counts[shard] as number)))
      throw new CursorExpired(
        "The cursor is not from this store. Get a new one with cursor=latest, then read the member lists.",
      );
    yield* this.#readUpTo(counts, cursor);
  }

  /** As `read`, but it goes on to wait for new changes. It never ends, and throws when `signal` aborts. */
  async *follow(cursor: FeedCursor, signal: AbortSignal): AsyncGenerator<FeedChange> {
    const isPastCursor = (counts: PageCounts): boolean =>
      cursor.some(([page], shard) => page < (counts[shard] as number));
    for (;;) yield* this.#readUpTo(await this.#watcher.until(isPastCursor, signal), cursor);
  }

  async *#readUpTo(counts: PageCounts, cursor: FeedCursor): AsyncGenerator<FeedChange> {
    const waiting = counts.map((): FeedPage[] => []);
    const refill = async (shard: number): Promise<void> => {
      const [[from], count] = [cursor[shard] as [number, number], counts[shard] as number];
      waiting[shard] = from < count ? [...(await this.#scan(shard, from, count))] : [];
      if (from < count && waiting[shard][0]?.number !== from)
        throw new CursorExpired(
          "The changes after this cursor have expired. Get a new one with cursor=latest, then read the member lists.",
        );
    };
    await Promise.all(counts.map((_, shard) => refill(shard)));

    for (let page = earliest(waiting); page; page = earliest(waiting)) {
      const { shard, number, changes } = page;
      for (let index = cursor[shard]?.[1] ?? 0; index < changes.length; index++) {
        cursor[shard] = index + 1 < changes.length ? [number, index + 1] : [number + 1, 0];
        yield changes[index] as FeedChange;
      }
      cursor[shard] = [number + 1, 0];
      waiting[shard]?.shift();
      if (waiting[shard]?.length === 0) await refill(shard);
    }
  }

  #scan(shard: number, from: number, before: number): Promise<FeedPage[]> {
    const name = `${shard} ${from} ${before}`;
    const scan =
      this.#scans.get(name) ?? this.#readPages(shard, from, before).finally(() => this.#scans.delete(name));
    this.#scans.set(name, scan);
    return scan;
  }

  async #readPages(shard: number, from: number, before: number): Promise<FeedPage[]> {
    const { store, entities } = this.#parts;
    const pages = await readFeedPages(store, shard, from, before);
    return Promise.all(
      pages.map(async (page) => ({ ...page, changes: await withEntityNames(entities, page.changes) })),
    );
  }

  async #pageCounts(): Promise<PageCounts> {
    const { store, coordinator } = this.#parts;
    return (await readShardStates(store, coordinator.shardCount)).map(({ feedPages }) => feedPages);
  }
}

function earliest(waiting: FeedPage[][]): FeedPage | undefined {
  const timeOf = ({ changes }: FeedPage): string => changes[0]?.time ?? "";
  return waiting.flatMap((pages) => pages[0] ?? []).sort((a, b) => compareText(timeOf(a), timeOf(b)))[0];
}
