import { randomUUID } from "node:crypto";
import { getOne } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Context } from "../context.ts";
import { readFiled } from "../installation.ts";
import { PURGED_ROW } from "../removal/erasure-job.ts";
import { BACKED_UP, BACKUP_FORMAT, type BackedUpRow, type Header, type Trailer } from "./format.ts";

/** The lines of a backup, some at a time. It holds every event that was acknowledged before it began. */
export async function* backUp({ store, clock, fleet }: Context): AsyncGenerator<string> {
  fleet.checkReady();
  const purgedThrough = (await getOne(store, PURGED_ROW)) ?? "";
  yield lineOf({
    backstitchBackup: BACKUP_FORMAT,
    id: randomUUID(),
    startedAt: isoTime(clock()),
    filed: await readFiled(store),
  });
  let rows = 0;
  for (const table of BACKED_UP) {
    for await (const page of store.walk(table)) {
      rows += page.length;
      const lines = page.map(({ partition, key, value }) => {
        const isPurged = table === "erasures" && key <= purgedThrough;
        return lineOf([
          table,
          partition,
          key,
          isPurged ? JSON.stringify({ ...JSON.parse(value), isPurged }) : value,
        ]);
      });
      yield lines.join("");
    }
  }
  yield lineOf({ rows });
}

/** JSON leaves U+2028 and U+2029 bare, and some readers of lines break at them. */
function lineOf(content: Header | BackedUpRow | Trailer): string {
  return `${JSON.stringify(content).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
}
