import type { LinkTable } from "../storage/link-table.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import { workRequest } from "../storage/work-item.ts";
import type { WorkLog } from "./work-log.ts";

/** Asks the background to work out every profile's memberships again. */
export async function recomputeEveryone(
  { links }: { links: LinkTable },
  log: WorkLog,
  why: Marks,
): Promise<void> {
  for await (const names of links.walkNames())
    await log.post(names.map(({ key }) => workRequest(key, Mark.RECOMPUTE | why)));
}
