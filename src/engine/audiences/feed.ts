import { UserError } from "../../core/errors.ts";
import { compareText } from "../../core/json.ts";
import { sortableNumber } from "../../core/sort-key.ts";
import { type Range, type RowKey, type Store, scanOne } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { throttledStore } from "../storage/throttled-store.ts";
import { readShardStates } from "./journal.ts";

const PAGE_DIGITS = 8;
const PAGES_PER_SCAN = 32;
/** Among all shards. */
const SEARCHED_PAGES = 512;

export type Cause = "definition" | "import" | "identity" | "event" | "time";

export interface Change {
  id: string;
  type: "entered" | "exited" | "merged" | "split" | "erased";
  profile: string;
  audience: string | null;
  /** Of `merged`: the id that took its place. */
  into?: string;
  time: string;
  cause: Cause;
}

export interface PastChange extends Change {
  /** The profile has been erased since. Its id may be in use again, by someone whom this change is not about. */
  erased: boolean;
}

export interface FeedPage {
  shard: number;
  number: number;
  changes: Change[];
}

/** For each shard, the next page and the next change in it. */
export type FeedCursor = [page: number, index: number][];

export class CursorExpired extends UserError {}

export function feedOf(shard: number): Range {
  return { table: "changes", partition: String(shard) };
}

/** A shard's pages are numbered without gaps, so a reader knows that it has missed none. */
export function feedRow(shard: number, page: number): RowKey {
  return { ...feedOf(shard), key: sortableNumber(page, PAGE_DIGITS) };
}

/** The first few of the pages that are still kept, from one number and before another. */
export async function feedPages(
  store: Store,
  shard: number,
  from: number,
  before: number,
): Promise<FeedPage[]> {
  if (from >= before) return [];
  const after = from > 0 ? feedRow(shard, from - 1).key : undefined;
  const rows = await scanOne(store, {
    ...feedOf(shard),
    after,
    before: feedRow(shard, before).key,
    limit: PAGES_PER_SCAN,
  });
  return rows.map(({ key, value }) => {
    const number = Number.parseInt(key, 36);
    const changes = (JSON.parse(value) as Change[]).map((change, index) => ({
      ...{ id: `${shard}-${number}-${index}` },
      ...change,
    }));
    return { shard, number, changes };
  });
}

/** The changes of all shards. A profile's are all in one, and so in order. */
export class Feed {
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  /** At the oldest change that is kept, or past the latest. */
  async cursorAt(end: "oldest" | "latest"): Promise<FeedCursor> {
    const counts = (await readShardStates(this.#context)).map((ledger) => ledger.feedPages);
    const firsts =
      end === "oldest"
        ? await this.#context.store.scan(counts.map((_, shard) => ({ ...feedOf(shard), limit: 1 })))
        : [];
    return counts.map((count, shard) => {
      const [first] = firsts[shard] ?? [];
      return [first ? Math.min(Number.parseInt(first.key, 36), count) : count, 0];
    });
  }

  /** An audience's entries and exits among the latest changes, newest first. */
  async latestOf(audience: string, limit: number): Promise<PastChange[]> {
    const { erased } = this.#context;
    const store = throttledStore(this.#context.store);
    const ledgers = await readShardStates(this.#context);
    const shares = ledgers.map(async ({ feedPages: count }, shard) => {
      const found: Change[] = [];
      const erasures = new Set<string>();
      const noteErasures = (changes: Change[]): void => {
        for (const { type, profile, time } of changes) if (type === "erased") erasures.add(profile + time);
      };
      const first = Math.max(count - Math.ceil(SEARCHED_PAGES / ledgers.length), 0);
      let before = count;
      while (before > first && found.length < limit) {
        const from = Math.max(before - PAGES_PER_SCAN, first);
        const changes = (await feedPages(store, shard, from, before)).flatMap((page) => page.changes);
        found.push(...changes.filter((change) => change.audience === audience).reverse());
        noteErasures(changes);
        before = from;
      }
      // An erasure's own exits follow its `erased` change, which may be at the end of the page before.
      if (!erased.isEmpty && before > 0)
        noteErasures((await feedPages(store, shard, before - 1, before))[0]?.changes ?? []);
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

  /** All that there are for now. `cursor` is moved past each as it is given. */
  async *read(cursor: FeedCursor): AsyncGenerator<Change> {
    const counts = (await readShardStates(this.#context)).map((ledger) => ledger.feedPages);
    if (cursor.length !== counts.length || cursor.some(([page], shard) => page > (counts[shard] as number)))
      throw new CursorExpired(
        "The cursor is not from this store. Get a new one with cursor=latest, then read the member lists.",
      );

    const waiting = counts.map((): FeedPage[] => []);
    const refill = async (shard: number): Promise<void> => {
      const [[from], count] = [cursor[shard] as [number, number], counts[shard] as number];
      waiting[shard] = await feedPages(this.#context.store, shard, from, count);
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
        yield changes[index] as Change;
      }
      cursor[shard] = [number + 1, 0];
      waiting[shard]?.shift();
      if (waiting[shard]?.length === 0) await refill(shard);
    }
  }
}

function earliest(waiting: FeedPage[][]): FeedPage | undefined {
  const timeOf = ({ changes }: FeedPage): string => changes[0]?.time ?? "";
  return waiting.flatMap((pages) => pages[0] ?? []).sort((a, b) => compareText(timeOf(a), timeOf(b)))[0];
}
