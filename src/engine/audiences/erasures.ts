import type { Store } from "../../core/store.ts";
import type { Erased } from "../storage/erasures.ts";
import type { Published } from "../storage/published.ts";
import { readAnnouncedErasures, recordAnnouncedErasure } from "../storage/published.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { noteFollowed } from "./following.ts";

/** Those of the keys whose erasure the feed has yet to announce. Their rows may be half deleted. */
export async function awaitingErasure(
  source: Store | ShardTransaction,
  erased: Erased,
  keys: string[],
): Promise<string[]> {
  const suspects = keys.filter((key) => erased.toAnnounce(key) !== undefined);
  const announced = await readAnnouncedErasures(source, suspects);
  return suspects.filter((key, index) => (announced[index] ?? 0) < (erased.toAnnounce(key) ?? 0));
}

/** Announces an erasure in the feed. It emits no transition. */
export function announceErasure(
  transaction: ShardTransaction,
  { key, serial, isProfileId }: { key: string; serial: number; isProfileId: boolean },
  row: Published | undefined,
): void {
  const change = { profile: key, cause: "identity" } as const;
  if (isProfileId || row?.profile?.exists)
    transaction.announce({ type: "erased", audience: null, ...change });
  for (const audience of row?.profile?.audiences ?? [])
    transaction.announce({ type: "exited", audience, ...change });
  transaction.noteRecords(key, row?.profile?.records ?? [], []);
  noteFollowed(transaction, key, row?.profile?.followed, undefined);
  recordAnnouncedErasure(transaction, key, serial);
}
