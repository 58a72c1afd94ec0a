import { UUID } from "../../core/identity/identifier.ts";
import { type Mutation, type Range, type Store, scanOne } from "../../core/store.ts";
import { DELIVERY_ID } from "./deliveries.ts";
import { sequenceIdAt, timeOfSequenceId } from "./sequence-ids.ts";
import type { ShardState } from "./shard-states.ts";
import type { Trimmer } from "./trimmer.ts";

// The `timers` table. Each shard has a partition. A row's key is a time followed by an id, and its value is empty.
// The shard's state says how far its timers have fired, so firing one deletes nothing.

const TIMERS_PER_STEP = 256;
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

function timersOf(shard: number): Range {
  return { table: "timers", partition: String(shard) };
}

/** Notes a new timer in the shard's state, and returns the timer's row. */
export function addTimer(
  shard: number,
  state: ShardState,
  time: number,
  kind: TimerKind,
  id: string,
): Mutation {
  const start = sequenceIdAt(Math.min(time, LAST_TIME));
  const key = start + (kind === "followUp" ? FOLLOW_UP_PREFIX : "") + id;
  state.nextTimer = Math.min(state.nextTimer ?? time, time);
  // This happens only if the clock has gone back. The timers in between fire again, which is harmless.
  if (key <= state.timersAfter) state.timersAfter = start;
  return { table: "timers", partition: String(shard), key, value: "" };
}

/** Reads the first timers that are due, and moves the shard's state past them. */
export async function takeDueTimers(
  store: Store,
  shard: number,
  state: ShardState,
  now: number,
): Promise<DueTimers> {
  if (state.nextTimer === undefined || state.nextTimer > now)
    return { profile: [], followUp: [], delivery: [] };
  const rows = await scanOne(store, {
    ...timersOf(shard),
    after: state.timersAfter,
    limit: TIMERS_PER_STEP + 1,
  });
  const due = rows.slice(0, TIMERS_PER_STEP).filter(({ key }) => timeOfSequenceId(key) <= now);
  const next = rows[due.length];
  state.timersAfter = due.at(-1)?.key ?? state.timersAfter;
  state.nextTimer = next && timeOfSequenceId(next.key);
  const ids = due.map(({ key }) => key.slice(TIME_DIGITS));
  return {
    profile: ids.filter((id) => UUID.test(id)),
    followUp: ids
      .filter((id) => id.startsWith(FOLLOW_UP_PREFIX))
      .map((id) => id.slice(FOLLOW_UP_PREFIX.length)),
    delivery: ids.filter((id) => DELIVERY_ID.test(id)),
  };
}

/** Deletes the timers that have fired and that were set for a time before `time`. */
export function trimTimers(trimmer: Trimmer, shard: number, state: ShardState, time: number): Promise<void> {
  const [before = ""] = [state.timersAfter, sequenceIdAt(time)].sort();
  return trimmer.trim(timersOf(shard), before);
}
