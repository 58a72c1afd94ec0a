import type { Store } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import { quickHash } from "../../util/quick-hash.ts";
import {
  type FiringRecord,
  isTally,
  readSuppressed,
  replaceWithTally,
  type StoredRecord,
  type Tally,
} from "../storage/firing-records.ts";

// A capped action can be suppressed on every page view. So only the latest few records are kept, and the rest are counted.

export const KEPT_SUPPRESSIONS = 20;
/** Folding takes a read and two writes, so only one suppression in this many does it. */
const FOLDS_ONE_IN = 16;

/** Of one action's rows under one profile id, those that count. A tally stands for all that come after it. */
export function standing(rows: StoredRecord[]): StoredRecord[] {
  const end = rows.findIndex(({ content }) => isTally(content));
  const counted = end < 0 ? rows : rows.slice(0, end + 1);
  // A step that was taken again after a failure has written its records twice.
  return [...groupBy(counted, ({ content }) => (isTally(content) ? "" : content.id)).values()].map(
    ([latest]) => latest as StoredRecord,
  );
}

export function countsOf(rows: StoredRecord[]): Tally["counts"] {
  const total: Tally["counts"] = {};
  for (const { content } of rows) {
    const counts = isTally(content) ? content.counts : { [content.reason as string]: 1 };
    for (const [reason, count] of Object.entries(counts) as [keyof typeof total, number][])
      total[reason] = (total[reason] ?? 0) + count;
  }
  return total;
}

/** Now and then, before a suppression is recorded, turns the action's older ones into a count. */
export async function makeRoomFor(
  store: Store,
  profileId: string,
  { id, action, outcome }: FiringRecord,
): Promise<void> {
  if (outcome !== "suppressed" || quickHash(id) % FOLDS_ONE_IN !== 0) return;
  const rows = (await readSuppressed(store, profileId)).filter(({ content }) => content.action === action);
  const older = standing(rows).slice(KEPT_SUPPRESSIONS);
  const [latest] = older;
  if (!latest || isTally(latest.content)) return;
  const tally = { action, time: latest.content.time, counts: countsOf(older) };
  await replaceWithTally(store, rows.slice(rows.indexOf(latest)), tally);
}
