import type { Range, Store } from "../../core/store.ts";
import { scanPages } from "../../core/store.ts";
import type { Encoded, EncodedEvent, Origin } from "./event-encoder.ts";
import { LATEST_FIRINGS } from "./latest-firings.ts";
import type { SequenceId } from "./sequence-ids.ts";
import type { WorkEntry, WorkItem } from "./work-item.ts";
import { WorkTable, workRow } from "./work-table.ts";

// The rows that store format 3 kept in other places, or in other shapes, than the current format does.

const DISUSED_META = ["full", "unscrubbed"];
const OLD_LATEST_FIRINGS: Range = { table: "rejected", partition: "fired" };
const PAGE_ROWS = 1000;

/** Moves the log of latest firings, and deletes the rows that nothing reads any more. It can run again after a crash. */
export async function tidyFormat3Rows(store: Store): Promise<void> {
  for (const partition of DISUSED_META) await store.deleteRange({ table: "meta", partition });
  for await (const rows of scanPages(store, OLD_LATEST_FIRINGS, PAGE_ROWS))
    if (rows.length > 0) await store.write(rows.map(({ key, value }) => ({ ...LATEST_FIRINGS, key, value })));
  await store.deleteRange(OLD_LATEST_FIRINGS);
}

/** In format 3, a work item said what had happened with bits. The lowest 20 were hashes of event names. */
type OldItem = [key: string, weight: number, bits: number, detail?: string];
type OldEntry = OldItem[] | { touched: OldItem[]; linking: (Encoded & { marks: number })[] } | WorkEntry;

const BITS = {
  newLink: 1 << 20,
  history: 1 << 21,
  claims: 1 << 24,
  longTail: 1 << 26,
  brokenRollup: 1 << 27,
  retry: 1 << 28,
  erased: 1 << 29,
  restored: 1 << 30,
};

/**
 * Rewrites the work log's entries in the current shape. Resolves to the first entry that the membership job has yet to
 * finish, if there is one. It can run again after a crash.
 */
export async function convertWorkLog(store: Store): Promise<SequenceId | undefined> {
  const cursors = await new WorkTable(store).cursors();
  let firstUnfinished: SequenceId | undefined;
  for await (const rows of store.walk("work")) {
    for (const { partition, key } of rows)
      if (key > cursors("members", Number(partition)) && key < (firstUnfinished ?? "~"))
        firstUnfinished = key;
    await store.write(
      rows.map(({ partition, key, value }) => workRow(Number(partition), entryOf(key, JSON.parse(value)))),
    );
  }
  return firstUnfinished;
}

function entryOf(sequenceId: SequenceId, old: OldEntry): WorkEntry {
  if (Array.isArray(old)) return { sequenceId, items: old.flatMap(itemsOf) };
  if ("items" in old) return { ...old, sequenceId };
  const linking = old.linking.map(
    ({ marks, ...event }) =>
      ({ ...event, name: JSON.parse(event.encoded)[3], origin: originOf(marks) }) as EncodedEvent,
  );
  return { sequenceId, items: old.touched.flatMap(itemsOf), linking };
}

/** The entry has no vocabulary, so its readers take each row to hold events of any name. */
function itemsOf([key, weight, bits, detail]: OldItem): WorkItem[] {
  const recompute: WorkItem = { type: "recompute", key };
  if (weight > 0) {
    const events: WorkItem = { type: "events", key, row: detail, origin: originOf(bits), weight, names: [] };
    return bits & BITS.newLink ? [events, recompute] : [events];
  }
  if (bits & BITS.retry) return [{ type: "retry", key, delivery: detail as string }];
  if (bits & BITS.erased) return [{ type: "erased", key, isProfileId: Boolean(bits & BITS.claims) }];
  if (bits & (BITS.longTail | BITS.brokenRollup))
    return [{ type: "rollup", key, reason: bits & BITS.brokenRollup ? "broken" : "long" }];
  return [recompute];
}

function originOf(bits: number): Origin {
  if (bits & BITS.restored) return "copy";
  return bits & BITS.history ? "history" : "live";
}
