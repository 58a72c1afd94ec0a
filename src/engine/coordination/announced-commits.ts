import { compareText } from "../../core/json.ts";
import type { Mutation, Store } from "../../core/store.ts";
import { groupBy, joined } from "../../util/groups.ts";
import { type Clock, type SequenceId, sequenceIdAt, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { WorkEntry, WorkItem } from "../storage/work-item.ts";
import { WorkTable, workRow } from "../storage/work-table.ts";
import type { CommitContent, Commits } from "./commits.ts";
import { shardOf } from "./coordinator.ts";

/** Sequence ids that share this many digits span about a minute. The work log is dropped in whole spans. */
const BUCKET_DIGITS = 6;
/** The log can only be read forward. So its end is sought in a short span first, and in longer ones if that has few entries. */
const SPANS_MS = [1500, 10_000, 60_000] as const;
const ENOUGH_ENTRIES = 32;

interface ClusterView {
  readonly shardCount: number;
  readonly settlingMs: number;
  checkReady(): void;
}

/**
 * Commits on a shared store, where a write of several rows is not atomic. Each takes three writes: an announcement in
 * the work log, the rows, and then the plain entry in the announcement's place. A worker that meets an announcement
 * after the settling time finishes what a crash may have left half written.
 */
export class AnnouncedCommits implements Commits {
  readonly logVersion = undefined;
  readonly #store: Store;
  readonly #work: WorkTable;
  readonly #clock: Clock;
  readonly #cluster: ClusterView;
  #confirming: Promise<unknown> = Promise.resolve();

  constructor(store: Store, clock: Clock, cluster: ClusterView) {
    this.#store = store;
    this.#work = new WorkTable(store);
    this.#clock = clock;
    this.#cluster = cluster;
  }

  async write(content: CommitContent, startedAt: number): Promise<boolean> {
    for (const rows of [this.announcements(content), content.rows])
      if (!(await this.#writeInTime(rows, startedAt))) return false;
    // Nobody waits for this write. If it is lost, a worker writes the same events again, and they count as duplicates.
    const confirmed = this.#store.write(this.#entryRows(content)).catch(() => {});
    this.#confirming = this.#confirming.then(() => confirmed);
    return true;
  }

  announcements({ sequenceId, items, vocabulary, linking }: CommitContent): Mutation[] {
    const linkingByShard = groupBy(linking, ({ anchorKey }) => shardOf(this.#cluster, anchorKey));
    return this.#byShard(items).map(([shard, share]) => {
      const events = (linkingByShard.get(shard) ?? []).map(({ encodedEvent }) => encodedEvent);
      return workRow(shard, { sequenceId, items: share, vocabulary, linking: events });
    });
  }

  post(entry: WorkEntry, startedAt: number): Promise<boolean> {
    return this.#writeInTime(this.#entryRows(entry), startedAt);
  }

  writeUnlogged(rows: Mutation[]): Promise<void> {
    return this.#store.write(rows);
  }

  async idle(): Promise<void> {
    await this.#confirming;
  }

  visibleThrough(): SequenceId {
    return sequenceIdAt(this.#clock() - this.#cluster.settlingMs);
  }

  /** Entries land out of order, so those from just before `after` are read again. */
  async latestEntries(after: SequenceId): Promise<WorkEntry[]> {
    const now = this.#clock();
    const earliest = after === "" ? 0 : timeOfSequenceId(after) - SPANS_MS[0];
    let entries: WorkEntry[] = [];
    for (const spanMs of SPANS_MS) {
      const from = Math.max(now - spanMs, earliest);
      const known = new Set(entries.map(({ sequenceId }) => sequenceId));
      const ranges = Array.from({ length: this.#cluster.shardCount }, (_, shard) => ({
        shard,
        after: sequenceIdAt(from),
      }));
      const rows = joined(await this.#work.firstRows(ranges, ENOUGH_ENTRIES));
      entries = entries.concat(
        rows.filter(({ sequenceId }) => !known.has(sequenceId)).map((row) => row.entry()),
      );
      if (from === earliest || entries.length >= ENOUGH_ENTRIES) break;
    }
    return entries.sort((a, b) => compareText(b.sequenceId, a.sequenceId));
  }

  dropLine(through: SequenceId): SequenceId {
    return through.slice(0, BUCKET_DIGITS);
  }

  async #writeInTime(rows: Mutation[], startedAt: number): Promise<boolean> {
    await this.#store.write(rows);
    // The monotonic clock stops while a machine is suspended. This check notices the jump of the wall clock instead.
    this.#cluster.checkReady();
    return performance.now() - startedAt <= this.#cluster.settlingMs / 2;
  }

  #entryRows({ sequenceId, items, vocabulary }: Omit<WorkEntry, "linking">): Mutation[] {
    return this.#byShard(items).map(([shard, share]) =>
      workRow(shard, { sequenceId, items: share, vocabulary }),
    );
  }

  #byShard(items: WorkItem[]): [shard: number, share: WorkItem[]][] {
    return [...groupBy(items, ({ key }) => shardOf(this.#cluster, key))];
  }
}
