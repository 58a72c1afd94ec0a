import { entityIdOf, isUnownedLog } from "../../core/entities/ids.ts";
import { groupsOf } from "../../util/groups.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { rowsAddedBy } from "../storage/work-item.ts";
import { type ShownEvent, shown } from "./timeline.ts";

// Whatever the rate of events, one request costs no more than this.
const MAX_EXAMINED_ROWS = 500;
const MAX_EXAMINED_CHARACTERS = 2 * 2 ** 20;
const ROWS_PER_GET = 16;

export interface LatestEventsParts {
  events: EventTable;
  coordinator: Coordinator;
}

export interface LatestRequest {
  limit: number;
  /** The `cursor` of the previous answer. */
  after: SequenceId;
  /** Text to find anywhere in the event, ignoring case. */
  containing: string;
}

export interface LatestEvent extends ShownEvent {
  /** Tells this copy of the event from any other. */
  key: string;
  /** A reference to its profile. For an unowned event, it is the id of its entity. */
  ref: string;
}

/** The events that arrived last, newest first. They are read from the store, so none that has been erased is among them. */
export async function latestEvents(
  parts: LatestEventsParts,
  log: WorkLog,
  { limit, after, containing }: LatestRequest,
): Promise<{ events: LatestEvent[]; cursor: SequenceId; isSample: boolean }> {
  parts.coordinator.checkReady();

  const entries = await log.latestEntries(after);
  const rows = entries.flatMap((entry) => rowsAddedBy(entry).reverse());
  const wanted = JSON.stringify(containing).slice(1, -1).toLowerCase();

  const events: LatestEvent[] = [];
  let [examined, characters] = [0, 0];
  for (const group of groupsOf(rows.slice(0, MAX_EXAMINED_ROWS), ROWS_PER_GET)) {
    if (events.length > limit || characters > MAX_EXAMINED_CHARACTERS) break;
    for (const row of await parts.events.rowsAt(group)) {
      characters += row.characters;
      if (wanted !== "" && !row.mayContain(wanted)) continue;
      const { anchorKey, sequenceId } = row;
      for (const { event, index } of row.events().reverse())
        if (wanted === "" || JSON.stringify(event).toLowerCase().includes(wanted))
          events.push({
            ...shown(event),
            key: `${anchorKey}/${sequenceId}.${index}`,
            ref: isUnownedLog(anchorKey) ? entityIdOf(anchorKey) : anchorKey,
          });
    }
    examined += group.length;
  }
  const isSample = after !== "" && (examined < rows.length || events.length > limit);
  return { events: events.slice(0, limit), cursor: entries[0]?.sequenceId ?? after, isSample };
}
