import { tagOf } from "../../core/entities/ids.ts";
import type { Editions } from "../storage/editions.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import type { LinkTable } from "../storage/link-table.ts";
import { recomputeItem } from "../storage/work-item.ts";
import type { WorkLog } from "./work-log.ts";

export interface EveryoneParts {
  links: LinkTable;
  entities: EntityTable;
  editions: Editions;
}

/** Asks the background to work out the memberships of every profile and entity again. */
export async function recomputeEveryone(
  { links, entities, editions }: EveryoneParts,
  log: WorkLog,
): Promise<void> {
  for await (const names of links.walkNames()) await log.post(names.map(({ key }) => recomputeItem(key)));
  for (const type of new Set(editions.written.map(({ rule }) => rule.type)))
    for await (const page of entities.pages(tagOf(type)))
      await log.post(page.map(({ id }) => recomputeItem(id)));
}
