import { shortHash } from "../../core/measure.ts";
import { type RowKey, type Store, scanOne } from "../../core/store.ts";
import { type Page, type PageRequest, pageOf } from "./page.ts";

// The `members` table. Each audience has a partition with one row for each member. The row's key is the profile's id,
// and its value is the time at which the profile entered.

export interface AudienceMember {
  id: string;
  since: string;
}

const partitions = new Map<string, string>();

function partitionOf(audience: string): string {
  if (!partitions.has(audience)) partitions.set(audience, shortHash(audience));
  return partitions.get(audience) as string;
}

export function memberRow(audience: string, profileId: string): RowKey {
  return { table: "members", partition: partitionOf(audience), key: profileId };
}

/** Lists an audience's members in the order of their ids. */
export async function listMembers(
  store: Store,
  audience: string,
  { limit, cursor }: PageRequest,
): Promise<Page<AudienceMember>> {
  const partition = partitionOf(audience);
  const rows = await scanOne(store, { table: "members", partition, after: cursor, limit: limit + 1 });
  return pageOf(rows, limit, ({ key, value }) => ({ id: key, since: value }));
}
