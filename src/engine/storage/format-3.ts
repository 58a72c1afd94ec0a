import type { Range, Store } from "../../core/store.ts";
import { scanPages } from "../../core/store.ts";
import { LATEST_FIRINGS } from "./latest-firings.ts";

// The rows that store format 3 kept in other places than the current format does.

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
