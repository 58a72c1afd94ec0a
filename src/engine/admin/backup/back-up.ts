import { randomUUID } from "node:crypto";
import { getOne, type Store } from "../../../core/store.ts";
import { isoTime } from "../../../core/timestamp.ts";
import type { Context } from "../../context.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import { PURGED_ROW } from "../../removal/erasure-job.ts";
import type { SequenceId } from "../../storage/sequence-ids.ts";
import { readFiled } from "../installation.ts";
import { catchUp } from "./catch-up.ts";
import { BACKED_UP, BACKUP_FORMAT, type BackedUpRow, type Header, type Trailer } from "./format.ts";
import { undeliveredRows } from "./undelivered.ts";

/**
 * The lines of a backup, some at a time. It holds every event that was acknowledged before it began.
 * `signal` says that nobody is reading any more.
 */
export async function* backUp(context: Context, log: WorkLog, signal: AbortSignal): AsyncGenerator<string> {
  const { store, clock, coordinator, config } = context;
  coordinator.checkReady();
  const purgedThrough = (await getOne(store, PURGED_ROW)) ?? "";
  yield lineOf({
    backstitchBackup: BACKUP_FORMAT,
    id: randomUUID(),
    startedAt: isoTime(clock()),
    filed: await readFiled(store),
  });
  const trailer: Trailer = { rows: 0 };
  for (const table of BACKED_UP) {
    if (table === "deliveries" && config.actions.some(({ webhook }) => webhook))
      if (!(await catchUp(context, log, signal))) trailer.isBehind = true;
    const pages = table === "deliveries" ? undeliveredRows(context) : rowsOf(store, table, purgedThrough);
    for await (const rows of pages) {
      trailer.rows += rows.length;
      if (rows.length > 0) yield rows.map(lineOf).join("");
    }
  }
  yield lineOf(trailer);
}

async function* rowsOf(
  store: Store,
  table: BackedUpRow[0],
  purgedThrough: SequenceId,
): AsyncGenerator<BackedUpRow[]> {
  for await (const page of store.walk(table)) {
    yield page.map(({ partition, key, value }) => {
      const isPurged = table === "erasures" && key <= purgedThrough;
      return [table, partition, key, isPurged ? JSON.stringify({ ...JSON.parse(value), isPurged }) : value];
    });
  }
}

/** JSON leaves U+2028 and U+2029 bare, and some readers of lines break at them. */
function lineOf(content: Header | BackedUpRow | Trailer): string {
  return `${JSON.stringify(content).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
}
