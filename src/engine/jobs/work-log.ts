import { StoreUnavailable } from "../../core/store.ts";
import { joined } from "../../util/groups.ts";
import { Wakeup } from "../../util/wakeup.ts";
import type { CommitContent } from "../coordination/commits.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { SequenceId, SequenceIds } from "../storage/sequence-ids.ts";
import type { WorkEntry, WorkItem } from "../storage/work-item.ts";
import type { Cursors, WorkTable } from "../storage/work-table.ts";
import { Pacer } from "./pacer.ts";

/** Of each shard's unfinished entries, only this many are read. */
const COUNTED_ROWS = 32;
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
  readonly pacer = new Pacer();
  /** It rings when `trim` may have something to drop. */
  readonly cursorMoved = new Wakeup();
  readonly #parts: WorkLogParts;
  readonly #consumers = new Map<string, Wakeup>();
  #hasCursorMoved = false;

  constructor(parts: WorkLogParts) {
    this.#parts = parts;
  }

  /** From now on, no entry is dropped before this consumer has passed it. */
  register(consumer: string, wakeup: Wakeup): void {
    this.#consumers.set(consumer, wakeup);
  }

  /** Writes rows together with their entries. `Commits.write` explains `startedAt` and the result. */
  commit(content: CommitContent, startedAt: number = performance.now()): Promise<boolean> {
    return this.#wakeAfter(content.items, this.#parts.coordinator.commits.write(content, startedAt));
  }

  /** Adds work items that come with no rows. Like commits, they count only if they land in time. */
  async post(items: WorkItem[]): Promise<void> {
    const { sequenceIds, coordinator } = this.#parts;
    if (items.length === 0) return;
    for (let attempt = 1; attempt <= POST_ATTEMPTS; attempt++) {
      coordinator.checkReady();
      const posting = coordinator.commits.post({ sequenceId: sequenceIds.next(), items }, performance.now());
      if (await this.#wakeAfter(items, posting)) return;
    }
    throw tooSlow();
  }

  idle(): Promise<void> {
    return this.#parts.coordinator.commits.idle();
  }

  /** The sequence ids of each shard's first few entries that some consumer, on any server, has yet to finish. */
  async unfinished(): Promise<SequenceId[]> {
    const { work, coordinator } = this.#parts;
    const cursors = await this.cursors();
    const ranges = Array.from({ length: coordinator.shardCount }, (_, shard) => ({
      shard,
      after: this.#slowest(cursors, shard),
    }));
    return joined(await work.firstRows(ranges, COUNTED_ROWS)).map(({ sequenceId }) => sequenceId);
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
    this.cursorMoved.ring();
  }

  /** Drops the entries that no consumer needs. */
  async trim(): Promise<void> {
    const { work, coordinator } = this.#parts;
    if (!this.#hasCursorMoved) return;
    this.#hasCursorMoved = false;
    const shards = coordinator.heldShards();
    const cursors = await work.cursorsOf([...this.#consumers.keys()], shards);
    for (const shard of shards)
      await work.dropBefore(shard, coordinator.commits.dropLine(this.#slowest(cursors, shard)));
  }

  /**
   * Wakes the consumers once a write has ended, even if it has failed, since it may have landed. Where other servers
   * write to the log too, the consumers poll it instead.
   */
  #wakeAfter(items: WorkItem[], writing: Promise<boolean>): Promise<boolean> {
    if (this.#parts.coordinator.commits.logVersion === undefined) return writing;
    return writing.finally(() => {
      this.pacer.logged += items.length;
      for (const wakeup of this.#consumers.values()) wakeup.ring();
    });
  }

  #slowest(cursors: Cursors, shard: number): SequenceId {
    return [...this.#consumers.keys()].map((consumer) => cursors(consumer, shard)).sort()[0] ?? "";
  }
}

export function tooSlow(): StoreUnavailable {
  return new StoreUnavailable("The store takes over half of its settling_time to write.");
}
