import { ALL_NAMES } from "../core/name-bits.ts";
import type { Mutation } from "../core/store.ts";
import { recordDebuts } from "./actions/debuts.ts";
import type { Context } from "./context.ts";
import { NAME_KEY } from "./links.ts";
import { discardAllRollups } from "./rollup/roll-up.ts";
import { Mark, type Marks } from "./work/marks.ts";
import type { Touched, WorkLog } from "./work/work-log.ts";

/** Runs before anything else reads the store. It can run again after a crash, or after an older version has. */
export async function migrate(context: Context, log: WorkLog, format: number): Promise<void> {
  if (format >= 3) return;
  await context.store.reindex?.();
  // Format 2 hashed event names otherwise, in rollups, the work log and published rows. Format 1 kept no memberships.
  await discardAllRollups(context.store);
  await widenPendingMarks(context);
  // It did not record when actions were added, and may have left events for them.
  if (format === 2) await recordDebuts(context, 0);
  await lookAtEveryone(context, log, format < 2 ? Mark.UNTRACKED : 0);
}

async function widenPendingMarks({ store }: Context): Promise<void> {
  for await (const rows of store.walk("work")) {
    const widened = rows.map(({ partition, key, value }): Mutation => {
      const entry: Touched[] | { touched: Touched[] } = JSON.parse(value);
      for (const each of Array.isArray(entry) ? entry : entry.touched)
        if (each[2] & ALL_NAMES) each[2] |= ALL_NAMES;
      return { table: "work", partition, key, value: JSON.stringify(entry) };
    });
    await store.write(widened);
  }
}

export async function lookAtEveryone({ store }: Context, log: WorkLog, why: Marks): Promise<void> {
  for await (const rows of store.walk("links")) {
    const names = rows.filter(({ key }) => key === NAME_KEY);
    await log.post(names.map(({ partition }) => [partition, 0, Mark.LOOK | why]));
  }
}
