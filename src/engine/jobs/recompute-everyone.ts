import type { Context } from "../context.ts";
import { NAME_KEY } from "../storage/links.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import { workRequest } from "../storage/work-table.ts";
import type { WorkLog } from "./work-log.ts";

/** Asks the background to work out every profile's memberships again. */
export async function recomputeEveryone({ store }: Context, log: WorkLog, why: Marks): Promise<void> {
  for await (const rows of store.walk("links")) {
    const names = rows.filter(({ key }) => key === NAME_KEY);
    await log.post(names.map(({ partition }) => workRequest(partition, Mark.LOOK | why)));
  }
}
