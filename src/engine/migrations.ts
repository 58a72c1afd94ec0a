import type { Context } from "./context.ts";
import { NAME_KEY } from "./links.ts";
import { discardAllRollups } from "./rollup/roll-up.ts";
import { Mark, type Marks } from "./work/marks.ts";
import type { WorkLog } from "./work/work-log.ts";

export async function migrate(context: Context, log: WorkLog, format: number): Promise<void> {
  if (format >= 3) return;
  // Format 2 hashed event names otherwise, in rollups and published rows. Format 1 kept no memberships.
  await discardAllRollups(context.store);
  await lookAtEveryone(context, log, format < 2 ? Mark.UNTRACKED : 0);
}

export async function lookAtEveryone({ store }: Context, log: WorkLog, why: Marks): Promise<void> {
  for await (const rows of store.walk("links")) {
    const names = rows.filter(({ key }) => key === NAME_KEY);
    await log.post(names.map(({ partition }) => [partition, 0, Mark.LOOK | why]));
  }
}
