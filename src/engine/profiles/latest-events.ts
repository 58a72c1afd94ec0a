import { groupsOf } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import { decodeRow, eventRow } from "../storage/event-rows.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { throttledStore } from "../storage/throttled-store.ts";
import { rowsAddedBy } from "../storage/work-item.ts";
import { type ShownEvent, shown } from "./timeline.ts";

// Whatever the rate of events, one look costs no more than this.
const MAX_EXAMINED_ROWS = 500;
const MAX_EXAMINED_CHARACTERS = 2 * 2 ** 20;
const ROWS_PER_GET = 16;

export interface LatestRequest {
  limit: number;
  /** The `cursor` of the look before. */
  after: SequenceId;
  /** In any case, anywhere in the event. */
  containing: string;
}

export interface LatestEvent extends ShownEvent {
  /** Names this copy of it. */
  key: string;
  /** A reference to its profile. */
  ref: string;
}

/** The events that arrived last, newest first. They are read from the store, so none that has been erased is among them. */
export async function latestEvents(
  context: Context,
  log: WorkLog,
  { limit, after, containing }: LatestRequest,
): Promise<{ events: LatestEvent[]; cursor: SequenceId; isSample: boolean }> {
  context.coordinator.checkReady();
  const store = throttledStore(context.store);
  const entries = await log.latestEntries(after);
  const rows = entries
    .flatMap((entry) => rowsAddedBy(entry).reverse())
    .map(({ anchorKey, sequenceId }) => eventRow(anchorKey, sequenceId));
  const wanted = JSON.stringify(containing).slice(1, -1).toLowerCase();
  const matches = (json: string): boolean => wanted === "" || json.toLowerCase().includes(wanted);

  const events: LatestEvent[] = [];
  let [examined, characters] = [0, 0];
  for (const group of groupsOf(rows.slice(0, MAX_EXAMINED_ROWS), ROWS_PER_GET)) {
    if (events.length > limit || characters > MAX_EXAMINED_CHARACTERS) break;
    const values = await store.get(group);
    group.forEach(({ partition, key }, place) => {
      const value = values[place] ?? "[]";
      characters += value.length;
      if (!matches(value)) return;
      for (const { event, index } of decodeRow(value).reverse())
        if (wanted === "" || matches(JSON.stringify(event)))
          events.push({ ...shown(event), key: `${partition}/${key}.${index}`, ref: partition });
    });
    examined += group.length;
  }
  const isSample = after !== "" && (examined < rows.length || events.length > limit);
  return { events: events.slice(0, limit), cursor: entries[0]?.sequenceId ?? after, isSample };
}
