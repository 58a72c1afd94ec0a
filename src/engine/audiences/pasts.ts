import type { Past } from "../storage/published.ts";
import { readPublished } from "../storage/published.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";

/**
 * Finds the profiles that `id`'s newly gained keys have come from, by profile id. The shards of those keys may or may
 * not have recorded the move yet.
 */
export async function pastsOf(
  transaction: ShardTransaction,
  id: string,
  gained: string[],
): Promise<Map<string, Past>> {
  const rows = await readPublished(transaction, gained);
  const formerIds = rows.map((row) => (row?.of === id ? row.formerly : row?.of) || id);
  const formerRows = await readPublished(transaction, formerIds);
  const pasts = new Map<string, Past>();
  gained.forEach((key, index) => {
    const formerId = formerIds[index] as string;
    const { membership, left } = formerId === id ? {} : (formerRows[index] ?? {});
    const past = [membership, left].find((each) => each && (key === formerId || each.others.includes(key)));
    // The key may have passed through a profile that was never published.
    const [source, found] = past || formerId === id ? [formerId, past] : [key, rows[index]?.left];
    if (found?.exists) pasts.set(source, found);
  });
  return pasts;
}
