import type { LinkTable } from "../storage/link-table.ts";
import { recomputeItem } from "../storage/work-item.ts";
import type { WorkLog } from "./work-log.ts";

/** Asks the background to work out every profile's memberships again. */
export async function recomputeEveryone({ links }: { links: LinkTable }, log: WorkLog): Promise<void> {
  for await (const names of links.walkNames()) await log.post(names.map(({ key }) => recomputeItem(key)));
}
