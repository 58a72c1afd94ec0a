import { isEntityId } from "../../core/entities/ids.ts";
import { isoTime } from "../../core/timestamp.ts";
import { NEVER } from "../../core/window.ts";
import { NONE, without } from "../../util/groups.ts";
import { isSameProfile, type Published, type PublishedProfile } from "../storage/published.ts";
import { timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { noteFollowed } from "./following.ts";
import type { Transition } from "./hooks.ts";
import type { RecomputedPointer, RecomputedProfile, StepView } from "./recompute.ts";

// Writes what a recompute has found to the step: the changes in the feed, the published row and the timer.

/**
 * Returns the profile's transitions. `editedAt` is when today's definitions came into force, and `erasedAt` when the id
 * was last erased, or 0.
 */
export function publishProfile(
  { transaction, cache, takeover }: StepView,
  row: Published | undefined,
  recomputed: RecomputedProfile,
  { editedAt, erasedAt }: { editedAt: number; erasedAt: number },
): Transition[] {
  const { person, snapshot, profile, active, changes, transitions, retryAt } = recomputed;
  const { id } = person;
  const old = row?.profile;
  for (const change of changes) transaction.announce({ ...change, profile: id });
  transaction.noteRecords(id, old?.records ?? NONE, profile.records);
  noteFollowed(transaction, id, old?.followed, profile.followed);
  for (const removal of recomputed.spareLinks) transaction.prepare(removal);
  if (retryAt !== undefined) transaction.setTimer(retryAt, "followUp", id);
  profile.timer = keepTimer(transaction, id, old, profile);

  // A backup lacks this count. Starting from 0 again would give new webhooks the ids of earlier ones.
  // So would it for an entity that one edit has removed, and another has brought back with the same events,
  // and for an erased id that returns with a device which it had before.
  const turn = Math.max(
    erasedAt,
    row?.turn || (isEntityId(id) ? editedAt : 0),
    takeover.restoredAsOf ? timeOfSequenceId(takeover.countedThrough) : 0,
  );
  const lost = without(old?.others ?? [], profile.others);
  const left = old && lost.length > 0 ? { keys: lost, counted: old.counted, at: old.at } : row?.left;
  const next = { of: id, profile, past: undefined, left, turn: turn + Number(transitions.length > 0) };
  if (old && isSameProfile(old, profile) && transitions.length === 0 && !recomputed.hasCountedElsewhere)
    cache.remember(id, { row: next, active });
  else cache.write(transaction, id, { row: next, active });

  // An id that has expired counts from 0 again. Its new first event keeps its idempotency keys unique.
  // An entity that has only its traits left has no first event.
  const firstSeen =
    transitions.length > 0 && snapshot && snapshot.firstSeen < NEVER
      ? isoTime(snapshot.firstSeen)
      : undefined;
  return transitions.map((transition) => ({ ...transition, idempotencyKey: `${id} ${turn} ${firstSeen}` }));
}

/** Records that a key has moved to another profile. If it was a profile's id until now, the feed announces the merge. */
export function publishPointer(
  { transaction, cache }: StepView,
  key: string,
  row: Published | undefined,
  { person, past, isGone, cause }: RecomputedPointer,
): void {
  const old = row?.profile;
  if (old?.exists && person)
    transaction.announce({ type: "merged", profile: key, audience: null, into: person.id, cause });
  for (const audience of old?.audiences ?? [])
    transaction.announce({ type: "exited", profile: key, audience, cause });
  transaction.noteRecords(key, old?.records ?? NONE, NONE);
  noteFollowed(transaction, key, old?.followed, undefined);
  const left = old?.others.length ? { keys: old.others, counted: old.counted, at: old.at } : row?.left;
  const next = { of: person?.id ?? "", profile: undefined, past, left, turn: row?.turn ?? 0 };
  cache.write(transaction, key, { row: isGone ? undefined : next, active: undefined });
}

/** A pending timer that is early enough is kept, so most events set none. */
export function keepTimer(
  transaction: ShardTransaction,
  id: string,
  old: PublishedProfile | undefined,
  { timer: changesAt, generation }: Pick<PublishedProfile, "timer" | "generation">,
): number | undefined {
  if (changesAt === undefined || changesAt === NEVER) return undefined;
  const { timer = 0 } = old ?? {};
  // A timer that is due sets the baseline's instant, so one that earlier definitions have set must not stand in for this one.
  const isEarlyEnough = old?.generation === generation ? timer <= changesAt : timer === changesAt;
  if (timer > transaction.now && isEarlyEnough) return timer;
  transaction.setTimer(changesAt, "profile", id);
  return changesAt;
}
