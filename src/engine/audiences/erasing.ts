import type { Outbox } from "../actions/outbox.ts";
import type { Erased } from "../storage/erasures.ts";
import { announcedRow, type Published, writePublished } from "./published.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

/** Those of the keys that have been erased, and whose shard has yet to say so. Their rows may be half gone. */
export async function awaitingErasure(
  draft: ShardTransaction,
  erased: Erased,
  keys: string[],
): Promise<string[]> {
  const suspects = keys.filter((key) => erased.toAnnounce(key) !== undefined);
  const announced = await draft.get(suspects.map(announcedRow));
  return suspects.filter((key, index) => Number(announced[index] ?? 0) < (erased.toAnnounce(key) ?? 0));
}

/** Tells the feed, and forgets all that was published of the key. No action fires. */
export async function publishErasure(
  draft: ShardTransaction,
  outbox: Outbox,
  { key, at, isProfileId }: { key: string; at: number; isProfileId: boolean },
  row: Published | undefined,
): Promise<void> {
  const change = { profile: key, cause: "identity" } as const;
  if (isProfileId || row?.standing?.exists) draft.announce({ type: "erased", audience: null, ...change });
  for (const audience of row?.standing?.audiences ?? [])
    draft.announce({ type: "exited", audience, ...change });
  writePublished(draft, key, undefined);
  draft.set(announcedRow(key), String(at));
  await outbox.cancelAll(draft, key);
}
