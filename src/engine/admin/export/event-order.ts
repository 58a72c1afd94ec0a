// An anchor's log is in the order of arrival, and has duplicates. These functions read it in the order of the events'
// times and without duplicates, as a profile does.

import type { Event } from "../../../core/event.ts";
import { compareText } from "../../../core/json.ts";
import type { SortKey } from "../../../core/sort-key.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import { DuplicateFilter } from "../../profiles/rollups/duplicates.ts";
import { StaleRollup } from "../../profiles/rollups/nodes.ts";
import type { RollupParts } from "../../profiles/rollups/rollup.ts";
import { Rollup } from "../../profiles/rollups/rollup.ts";
import { byKey, type Item } from "../../profiles/rollups/tree.ts";
import type { Entry, EventOffset } from "../../storage/event-log.ts";
import type { EventRow } from "../../storage/event-table.ts";

const PAGE_EVENTS = 128;
const ATTEMPTS_WITH_ROLLUPS = 3;

/** For a whole log that is in memory. */
export async function rowsInOrder(parts: RollupParts, anchorKey: string, rows: EventRow[]): Promise<Event[]> {
  const empty = Rollup.empty(parts, anchorKey);
  const copies: Entry[] = [];
  for (const row of rows) {
    if (shouldYield()) await yieldToOthers();
    copies.push(...row.entries());
  }
  // Where a row can land late, only the rollup knows which copy of an event counts.
  const rollup = parts.coordinator.policy.rowsCanLandLate ? await Rollup.load(parts, anchorKey) : empty;
  const entries = await new DuplicateFilter(parts, rollup).withoutDuplicates(copies).catch((error) => {
    if (!(error instanceof StaleRollup)) throw error;
    return new DuplicateFilter(parts, empty).withoutDuplicates(copies);
  });
  return entries.sort((a, b) => compareText(a.order, b.order)).map(({ event }) => event);
}

/** Follows the rollup's timeline, and goes on from the same event if the background replaces the rollup. */
export async function* longLogInOrder(parts: RollupParts, anchorKey: string): AsyncGenerator<Event[]> {
  let after: SortKey = "";
  for (let attempt = 1; ; attempt++) {
    const rollup =
      attempt > ATTEMPTS_WITH_ROLLUPS ? Rollup.empty(parts, anchorKey) : await Rollup.load(parts, anchorKey);
    try {
      for await (const page of offsetsAfter(rollup, after)) {
        const entries = await rollup.log.entriesAt(page.map(([, offset]) => offset));
        yield page.flatMap(([, offset]) => entries.get(offset)?.event ?? []);
        [after] = page.at(-1) as Item<EventOffset>;
        attempt = 0;
      }
      return;
    } catch (error) {
      if (!(error instanceof StaleRollup)) throw error;
    }
  }
}

async function* offsetsAfter(rollup: Rollup, start: SortKey): AsyncGenerator<Item<EventOffset>[]> {
  /** The events after the rollup's watermark, latest first. */
  const tail: Item<EventOffset>[] = [];
  for await (const { entries } of rollup.tail([]))
    for (const { order, offset } of entries) if (order > start) tail.push([order, offset]);
  tail.sort(byKey).reverse();

  for (let after = start; ; ) {
    const rolled = await rollup.timeline().firstAfter(after, PAGE_EVENTS);
    const page = [...rolled, ...tail.slice(-PAGE_EVENTS)].sort(byKey).slice(0, PAGE_EVENTS);
    if (page.length === 0) return;
    yield page;
    [after] = page.at(-1) as Item<EventOffset>;
    while (tail.length > 0 && (tail.at(-1) as Item<EventOffset>)[0] <= after) tail.pop();
  }
}
