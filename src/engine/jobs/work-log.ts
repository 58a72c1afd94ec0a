import { StoreUnavailable } from "../../core/store.ts";
import { joined } from "../../util/groups.ts";
import type { CommitContent } from "../coordination/commits.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { Mark } from "../storage/marks.ts";
import { type SequenceId, type SequenceIds, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { WorkEntry, WorkItem } from "../storage/work-item.ts";
import type { Cursors, WorkRow, WorkTable } from "../storage/work-table.ts";

/** Of each shard's unfinished entries, only this many are read. */
const COUNTED_ROWS = 32;
/** An event is committed within this time of its arrival. */
const COMMITTED_WITHIN_MS = 60_000;
const POST_ATTEMPTS = 3;

export interface WorkLogParts {
  work: WorkTable;
  sequenceIds: SequenceIds;
  coordinator: Coordinator;
}

/**
 * The log through which the background learns what to do. Each commit adds an entry to every shard whose keys it
 * touches. Each consumer has a cursor in each shard, and an entry is dropped once all of them have passed it.
 */
export class WorkLog {
  readonly #parts: WorkLogParts;
  readonly #consumers = new Set<string>();
  #hasCursorMoved = false;

  constructor(parts: WorkLogParts) {
    this.#parts = parts;
  }

  /** From now on, no entry is dropped before this consumer has passed it. */
  register(consumer: string): void {
    this.#consumers.add(consumer);
  }

  /** Writes rows together with their entries. `Commits.write` explains `startedAt` and the result. */
  commit(content: CommitContent, startedAt: number = performance.now()): Promise<boolean> {
    return this.#parts.coordinator.commits.write(content, startedAt);
  }

  /** Adds work items that come with no rows. Like commits, they count only if they land in time. */
  async post(items: WorkItem[]): Promise<void> {
    const { sequenceIds, coordinator } = this.#parts;
    if (items.length === 0) return;
    for (let attempt = 1; attempt <= POST_ATTEMPTS; attempt++) {
      coordinator.checkReady();
      if (await coordinator.commits.post({ sequenceId: sequenceIds.next(), items }, performance.now()))
        return;
    }
    throw tooSlow();
  }

  idle(): Promise<void> {
    return this.#parts.coordinator.commits.idle();
  }

  /** The sequence ids of each shard's first few entries that some consumer, on any server, has yet to finish. */
  async unfinished(): Promise<SequenceId[]> {
    return joined(await this.#firstUnfinished()).map(({ sequenceId }) => sequenceId);
  }

  /** False only if the background has surely finished with the imports for these keys that had arrived by `arrival`. */
  async mayHoldImport(keys: string[], arrival: number): Promise<boolean> {
    const isImport = ({ key, marks }: WorkItem): boolean =>
      Boolean(marks & Mark.IMPORTED) && keys.includes(key);
    return (await this.#firstUnfinished()).some((rows) => {
      const cutAt = rows[COUNTED_ROWS - 1]?.sequenceId;
      if (cutAt && timeOfSequenceId(cutAt) < arrival + COMMITTED_WITHIN_MS) return true;
      return rows.some((row) => row.entry().items.some(isImport));
    });
  }

  /** The latest entries, newest first. */
  latestEntries(after: SequenceId): Promise<WorkEntry[]> {
    return this.#parts.coordinator.commits.latestEntries(after);
  }

  cursors(): Promise<Cursors> {
    return this.#parts.work.cursors();
  }

  /** Records that a consumer has finished each of these shards up to a sequence id. */
  async saveCursors(consumer: string, cursors: { shard: number; through: SequenceId }[]): Promise<void> {
    await this.#parts.work.saveCursors(consumer, cursors);
    this.#hasCursorMoved = true;
  }

  /** Drops the entries that no consumer needs. */
  async trim(): Promise<void> {
    const { work, coordinator } = this.#parts;
    if (!this.#hasCursorMoved) return;
    this.#hasCursorMoved = false;
    const cursors = await this.cursors();
    for (const shard of coordinator.heldShards())
      await work.dropBefore(shard, coordinator.commits.dropLine(this.#slowest(cursors, shard)));
  }

  async #firstUnfinished(): Promise<WorkRow[][]> {
    const { work, coordinator } = this.#parts;
    const cursors = await this.cursors();
    const ranges = Array.from({ length: coordinator.shardCount }, (_, shard) => ({
      shard,
      after: this.#slowest(cursors, shard),
    }));
    return work.firstRows(ranges, COUNTED_ROWS);
  }

  #slowest(cursors: Cursors, shard: number): SequenceId {
    return [...this.#consumers].map((consumer) => cursors(consumer, shard)).sort()[0] ?? "";
  }
}

export function tooSlow(): StoreUnavailable {
  return new StoreUnavailable("The store takes over half of its settling_time to write.");
}
