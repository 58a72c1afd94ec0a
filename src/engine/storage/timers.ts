import { UUID } from "../../core/identity/identifier.ts";
import { type Mutation, type Range, type Store, scanOne } from "../../core/store.ts";
import { NEVER } from "../../core/window.ts";
import { DELIVERY_ID } from "./deliveries.ts";
import { sequenceIdAt, timeOfSequenceId } from "./sequence-ids.ts";
import type { ShardState, TimerCursor } from "./shard-states.ts";
import type { Trimmer } from "./trimmer.ts";

// The `timers` table. Each shard has two partitions, one for profiles and one for deliveries. A row's key is a time
// followed by an id, and its value is empty. The shard's state says how far its timers have fired, so firing one deletes nothing.

const TIME_DIGITS = sequenceIdAt(0).length;
/** A row key has no digits for a later time. A timer for a later time fires at this one, and is then set again. */
const LAST_TIME = timeOfSequenceId("z".repeat(TIME_DIGITS)) - 1000;
const FOLLOW_UP_PREFIX = "?";

/**
 * A `profile` timer recomputes a profile if its published row says that it is due. A `followUp` timer recomputes a
 * key's profile whatever the row says. A `delivery` timer checks on a webhook.
 */
export type TimerKind = "profile" | "followUp" | "delivery";

/** The ids of the timers that have fired, by kind. */
export type DueTimers = Record<TimerKind, string[]>;

type Queue = [rows: Range, cursor: TimerCursor];

function queuesOf(shard: number, state: ShardState): [ofProfiles: Queue, ofDeliveries: Queue] {
  return [
    [{ table: "timers", partition: String(shard) }, state],
    [{ table: "timers", partition: `${shard} deliveries` }, state.deliveryTimers],
  ];
}

export function nextTimerOf({ nextTimer = NEVER, deliveryTimers }: ShardState): number {
  return Math.min(nextTimer, deliveryTimers.nextTimer ?? NEVER);
}

/** Notes a new timer in the shard's state, and returns the timer's row. */
export function addTimer(
  shard: number,
  state: ShardState,
  time: number,
  kind: TimerKind,
  id: string,
): Mutation {
  const [{ table, partition }, cursor] = queuesOf(shard, state)[kind === "delivery" ? 1 : 0];
  const start = sequenceIdAt(Math.min(time, LAST_TIME));
  const key = start + (kind === "followUp" ? FOLLOW_UP_PREFIX : "") + id;
  cursor.nextTimer = Math.min(cursor.nextTimer ?? time, time);
  // This happens only if the clock has gone back. The timers in between fire again, which is harmless.
  if (key <= cursor.timersAfter) cursor.timersAfter = start;
  return { table, partition, key, value: "" };
}

/** Reads up to `limit` timers that are due from each queue, and moves the shard's state past them. */
export async function takeDueTimers(
  store: Store,
  shard: number,
  state: ShardState,
  now: number,
  limit: number,
): Promise<DueTimers> {
  const ids: string[] = [];
  for (const [range, cursor] of queuesOf(shard, state)) {
    if ((cursor.nextTimer ?? NEVER) > now) continue;
    const rows = await scanOne(store, { ...range, after: cursor.timersAfter, limit: limit + 1 });
    const due = rows.slice(0, limit).filter(({ key }) => timeOfSequenceId(key) <= now);
    const next = rows[due.length];
    cursor.timersAfter = due.at(-1)?.key ?? cursor.timersAfter;
    cursor.nextTimer = next && timeOfSequenceId(next.key);
    for (const { key } of due) ids.push(key.slice(TIME_DIGITS));
  }
  return {
    profile: ids.filter((id) => UUID.test(id)),
    followUp: ids
      .filter((id) => id.startsWith(FOLLOW_UP_PREFIX))
      .map((id) => id.slice(FOLLOW_UP_PREFIX.length)),
    delivery: ids.filter((id) => DELIVERY_ID.test(id)),
  };
}

/** Deletes the timers that have fired and that were set for a time before `time`. */
export async function trimTimers(
  trimmer: Trimmer,
  shard: number,
  state: ShardState,
  time: number,
): Promise<void> {
  for (const [range, { timersAfter }] of queuesOf(shard, state)) {
    const [before = ""] = [timersAfter, sequenceIdAt(time)].sort();
    await trimmer.trim(range, before);
  }
}
