import type { EncodedEvent } from "./event-encoder.ts";
import type { EventRowAddress } from "./event-table.ts";
import type { Marks } from "./marks.ts";
import { Mark } from "./marks.ts";
import type { SequenceId } from "./sequence-ids.ts";

/** One thing for the background to do about a key: either events were added to its log, or something is requested. */
export interface WorkItem {
  key: string;
  /** The weight of the row of events that was added. It is 0 for a request. */
  weight: number;
  marks: Marks;
  /**
   * For a row of events, this is its sequence id, unless that is the same as the entry's.
   * For a request, it is the key that sent the request, or the delivery to retry.
   */
  detail?: string | undefined;
}

export function workRequest(key: string, marks: Marks, detail?: string): WorkItem {
  return { key, weight: 0, marks, detail };
}

/** What one commit, or one batch of requests, has left for one shard to do. */
export interface WorkEntry {
  sequenceId: SequenceId;
  items: WorkItem[];
  /**
   * Set while the entry is only an announcement, which means that its commit may have been cut off half-way.
   * It lists the events that make new links. They are written again if the announcement is never replaced.
   */
  linking?: EncodedEvent[] | undefined;
}

/** The rows of events that an entry's commit added, except those that a restore or a migration added. */
export function rowsAddedBy(entry: WorkEntry): (EventRowAddress & { weight: number })[] {
  return entry.items.flatMap(({ key: anchorKey, weight, marks, detail: sequenceId = entry.sequenceId }) =>
    weight > 0 && !(marks & (Mark.RESTORED | Mark.UPGRADED)) ? [{ anchorKey, sequenceId, weight }] : [],
  );
}
