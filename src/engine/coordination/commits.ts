import type { Mutation } from "../../core/store.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { WorkEntry, WorkItem } from "../storage/work-item.ts";

/** Some rows to write, with the work items that tell the background about them. */
export interface CommitContent {
  sequenceId: SequenceId;
  rows: Mutation[];
  items: WorkItem[];
  vocabulary?: string | undefined;
  /** The events that need more than one row, because they make links, and so can be left half written. */
  linking: { anchorKey: string; encodedEvent: EncodedEvent }[];
}

/** How rows get into the store together with their entries in the work log, and what follows from that for readers. */
export interface Commits {
  /**
   * Resolves to false if the write took too long to count, in which case it must be made again with a new
   * sequence id. `startedAt` is when the sequence id was made, by `performance.now()`.
   */
  write(content: CommitContent, startedAt: number): Promise<boolean>;
  /** The same, for work items that come with no rows. */
  post(entry: WorkEntry, startedAt: number): Promise<boolean>;
  /** Writes rows that carry new sequence ids and need no work item. They count however long the write takes. */
  writeUnlogged(rows: Mutation[]): Promise<void>;
  /** Resolves once the writes that nobody waits for have ended. */
  idle(): Promise<void>;

  /** A number that changes whenever the work log gains an entry. Undefined if that cannot be known without a scan. */
  readonly logVersion: number | undefined;
  /** Every acknowledged row up to this bound is visible to any read that begins from now on. */
  visibleThrough(): SequenceId;
  /** The latest entries, newest first. Some that are not after `after` may be among them. */
  latestEntries(after: SequenceId): Promise<WorkEntry[]>;
  /** The entries before the returned bound can be dropped once every consumer has reached `through`. */
  dropLine(through: SequenceId): SequenceId;
}
