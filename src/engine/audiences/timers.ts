import { type Range, type RowKey, type Store, scanOne } from "../../core/store.ts";
import { sequenceIdAt, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { ShardState } from "./journal.ts";

const RUNG_TOGETHER = 256;
const TIME_DIGITS = sequenceIdAt(0).length;
/** A stamp has no digits for a later time. A timer for one rings then, and is set again. */
const LAST_TIME = timeOfSequenceId("z".repeat(TIME_DIGITS)) - 1000;

/** Begins the name on a timer that asks for a look, whatever the key's row says. */
export const FOLLOW_UP = "?";

export function timersOf(shard: number): Range {
  return { table: "timers", partition: String(shard) };
}

/** `name` is a profile's id, or a delivery's. */
export function timerRow(shard: number, time: number, name: string): RowKey {
  return { table: "timers", partition: String(shard), key: sequenceIdAt(Math.min(time, LAST_TIME)) + name };
}

/** The names on the timers that are due, which the ledger is moved past. */
export async function ringTimers(
  store: Store,
  shard: number,
  ledger: ShardState,
  now: number,
): Promise<string[]> {
  if (ledger.nextTimer === undefined || ledger.nextTimer > now) return [];
  const rows = await scanOne(store, {
    ...timersOf(shard),
    after: ledger.timersAfter,
    limit: RUNG_TOGETHER + 1,
  });
  const due = rows.slice(0, RUNG_TOGETHER).filter(({ key }) => timeOfSequenceId(key) <= now);
  const next = rows[due.length];
  ledger.timersAfter = due.at(-1)?.key ?? ledger.timersAfter;
  ledger.nextTimer = next && timeOfSequenceId(next.key);
  return due.map(({ key }) => key.slice(TIME_DIGITS));
}
