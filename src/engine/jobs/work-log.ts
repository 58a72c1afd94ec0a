import {
  type Mutation,
  type Range,
  type Row,
  type RowKey,
  StoreUnavailable,
  scanAll,
} from "../../core/store.ts";
import { groupBy, joined } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { Commit } from "../ingest/commit.ts";
import type { EncodedEvent } from "../ingest/encoded-event.ts";
import { eventRow } from "../storage/event-rows.ts";
import { Mark } from "../storage/marks.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";
import { Trimmer } from "../storage/trimmer.ts";
import type { WorkItem } from "../storage/work-table.ts";
import { decodeItem, encodeItem } from "../storage/work-table.ts";
import { latestShared, RememberedEntries } from "./latest-entries.ts";

const CURSORS: Range = { table: "meta", partition: "cursors" };
/** SequenceIds that share this many digits are a minute's worth, which a shared store drops as a whole. */
const BUCKET_DIGITS = 6;
const COUNTED_ROWS = 32;
/** Of an event's arrival. */
const COMMITTED_WITHIN_MS = 60_000;
const POST_ATTEMPTS = 3;

type Committed = Pick<Commit, "sequenceId" | "rows" | "items" | "linking">;

export interface WorkEntry {
  sequenceId: SequenceId;
  items: WorkItem[];
  /** Set until the commit is known to be whole: the events to file again if it never is. */
  linking?: EncodedEvent[];
}

/** For each commit and shard, a row that names the anchors added to. Each follower has a cursor in each shard. */
export class WorkLog {
  /** Of this server. A lone one knows by it that there is nothing new. */
  writes = 0;
  readonly #context: Context;
  readonly #followers = new Set<string>();
  #marking: Promise<unknown> = Promise.resolve();
  readonly #trimmer: Trimmer;
  #hasMoved = false;
  readonly #remembered = new RememberedEntries();

  constructor(context: Context) {
    this.#context = context;
    this.#trimmer = new Trimmer(context.store);
  }

  /** No row is dropped before this follower has passed it. */
  register(follower: string): void {
    this.#followers.add(follower);
  }

  /**
   * Writes some rows with their entries. Alone, that is one atomic write, so rows appear in the order of their
   * stamps. Among others it is announced first, so that a worker can finish what a crash leaves half written.
   * Resolves to false if it took too long to count. `startedAt` is when its stamp was made.
   */
  async commit(commit: Committed, startedAt: number = performance.now()): Promise<boolean> {
    const { store } = this.#context;
    if (!store.sharing) {
      await this.#writeInTime([...commit.rows, ...this.#entries(commit)], startedAt);
      this.#remembered.add({ sequenceId: commit.sequenceId, items: commit.items });
      return true;
    }
    for (const rows of [this.announcements(commit), commit.rows])
      if (!(await this.#writeInTime(rows, startedAt))) return false;
    // Nobody waits for this. Without it, a worker files the same events again, as repeats.
    const marked = store.write(this.#entries(commit)).catch(() => {});
    this.#marking = this.#marking.then(() => marked);
    return true;
  }

  /** To be written before the commit's rows, and replaced by its entries after them. */
  announcements({ sequenceId, items, linking }: Committed): Mutation[] {
    const byShard = groupBy(linking, ({ anchorKey }) => shardOf(this.#context.coordinator, anchorKey));
    return this.#rows(sequenceId, items, (share, shard) => ({
      touched: share.map(encodeItem),
      linking: (byShard.get(shard) ?? []).map(({ encodedEvent }) => encodedEvent),
    }));
  }

  /** Adds requests, which like commits count only if they land in time. */
  async post(items: WorkItem[]): Promise<void> {
    const { sequenceIds, coordinator } = this.#context;
    if (items.length === 0) return;
    for (let attempt = 1; attempt <= POST_ATTEMPTS; attempt++) {
      coordinator.checkReady();
      if (
        await this.#writeInTime(this.#entries({ sequenceId: sequenceIds.next(), items }), performance.now())
      )
        return;
    }
    throw tooSlow();
  }

  async idle(): Promise<void> {
    await this.#marking;
  }

  /** The stamps of each shard's first few entries that some follower, on any server, has yet to finish. */
  async unfinished(): Promise<SequenceId[]> {
    return joined(await this.#firstUnfinished()).map(({ key }) => key);
  }

  /** False if the work on what was imported for these keys, by that time of arrival, is known to be done. */
  async mayHoldImport(keys: string[], arrival: number): Promise<boolean> {
    const isImport = ({ key, marks }: WorkItem): boolean =>
      Boolean(marks & Mark.IMPORTED) && keys.includes(key);
    return (await this.#firstUnfinished()).some((rows) => {
      const cutAt = rows[COUNTED_ROWS - 1]?.key;
      if (cutAt && timeOfSequenceId(cutAt) < arrival + COMMITTED_WITHIN_MS) return true;
      return rows.some((row) => decodeEntry(row).items.some(isImport));
    });
  }

  /** Newest first. */
  async latestEntries(after: SequenceId): Promise<WorkEntry[]> {
    const { store, clock } = this.#context;
    const firstAfter = async (sequenceId: SequenceId): Promise<WorkEntry[]> =>
      joined(await this.#firstRows(() => sequenceId)).map(decodeEntry);
    return store.sharing ? latestShared(firstAfter, after, clock()) : this.#remembered.after(after);
  }

  async cursors(): Promise<Cursors> {
    const rows = await scanAll(this.#context.store, CURSORS);
    const sequenceIds = new Map(rows.map(({ key, value }) => [key, value]));
    return (follower, shard) => sequenceIds.get(cursorKey(follower, shard)) ?? "";
  }

  /** Records that all up to these stamps is done. */
  async moveCursors(follower: string, moves: [shard: number, through: SequenceId][]): Promise<void> {
    const { store } = this.#context;
    await store.write(
      moves.map(([shard, value]) => ({ ...CURSORS, key: cursorKey(follower, shard), value })),
    );
    this.#hasMoved = true;
  }

  /** Drops what no follower needs. */
  async trim(): Promise<void> {
    if (!this.#hasMoved) return;
    this.#hasMoved = false;
    const cursors = await this.cursors();
    for (const shard of this.#context.coordinator.heldShards())
      await this.#trimmer.trim(workOf(shard), this.dropLine(this.#slowest(cursors, shard)));
  }

  /** The rows before this can go once all cursors have reached `through`. */
  dropLine(through: SequenceId): SequenceId {
    return this.#context.store.sharing ? through.slice(0, BUCKET_DIGITS) : through && `${through}!`;
  }

  async #firstUnfinished(): Promise<Row[][]> {
    const cursors = await this.cursors();
    return this.#firstRows((shard) => this.#slowest(cursors, shard));
  }

  #firstRows(afterIn: (shard: number) => SequenceId): Promise<Row[][]> {
    const { store, coordinator } = this.#context;
    const scans = Array.from({ length: coordinator.shardCount }, (_, shard) => ({
      ...workOf(shard),
      after: afterIn(shard),
      limit: COUNTED_ROWS,
    }));
    return store.scan(scans);
  }

  async #writeInTime(rows: Mutation[], startedAt: number): Promise<boolean> {
    const { store, sequenceIds, coordinator } = this.#context;
    await store.write(store.sharing ? rows : [...rows, sequenceIds.record()]);
    this.writes++;
    // The monotonic clock stops while a machine is suspended; the wall clock then jumps.
    coordinator.checkReady();
    return !store.sharing || performance.now() - startedAt <= coordinator.settlingMs / 2;
  }

  #entries({ sequenceId, items }: Pick<WorkEntry, "sequenceId" | "items">): Mutation[] {
    return this.#rows(sequenceId, items, (share) => share.map(encodeItem));
  }

  #slowest(cursors: Cursors, shard: number): SequenceId {
    return [...this.#followers].map((follower) => cursors(follower, shard)).sort()[0] ?? "";
  }

  #rows(
    sequenceId: SequenceId,
    items: WorkItem[],
    content: (share: WorkItem[], shard: number) => unknown,
  ): Mutation[] {
    return [...groupBy(items, ({ key: anchorKey }) => shardOf(this.#context.coordinator, anchorKey))].map(
      ([shard, share]) => ({
        ...workOf(shard),
        key: sequenceId,
        value: JSON.stringify(content(share, shard)),
      }),
    );
  }
}

export function tooSlow(): StoreUnavailable {
  return new StoreUnavailable("The store takes over half of its settling_time to write.");
}

export type Cursors = (follower: string, shard: number) => SequenceId;

export function workOf(shard: number): Range {
  return { table: "work", partition: String(shard) };
}

export function decodeEntry({ key, value }: Row): WorkEntry {
  const content = JSON.parse(value);
  const { touched, linking } = Array.isArray(content) ? { touched: content, linking: undefined } : content;
  return { sequenceId: key, items: touched.map(decodeItem), linking };
}

/** The rows that it added to queues, but for those that a restore or a migration put there. */
export function rowsAddedBy(entry: WorkEntry): { row: RowKey; weight: number }[] {
  return entry.items.flatMap(({ key: anchorKey, weight, marks, detail: sequenceId = entry.sequenceId }) =>
    weight > 0 && !(marks & (Mark.RESTORED | Mark.UPGRADED))
      ? [{ row: eventRow(anchorKey, sequenceId), weight }]
      : [],
  );
}

function cursorKey(follower: string, shard: number): string {
  return `${follower} ${shard}`;
}
