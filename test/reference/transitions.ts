import { isMember } from "./attributes.ts";
import { afterEarlyUpdates } from "./early-updates.ts";
import { baselineEvents, type Part, recordedParts, type StageName, stagesOf } from "./stages.ts";
import type { Subject, Update } from "./states.ts";
import { possibleTimers } from "./timers.ts";

/** Which actions fire: all of them, only those with `backfill: true`, or none. */
export type Fires = "all" | "backfill" | "none";

/** Why a person entered or left an audience. */
export type Reason = StageName | "event" | "time";

const FIRES: Record<Reason, Fires> = {
  "erased events": "none",
  "edits and history": "backfill",
  losses: "none",
  erasures: "none",
  "history links": "backfill",
  "live links": "all",
  event: "all",
  time: "all",
};

/** A person's entry or exit. A mere change of profile id is none. */
export interface Transition {
  profile: string;
  audience: string;
  type: "entered" | "exited";
  /**
   * Nearly always one. There are more if the answer depends on what the specification leaves open: how early a timer
   * was set, which update counted a live event, or whether a lost identifier's new or moved events came before the
   * loss. Undefined stands for no transition.
   */
  reasons: (Reason | undefined)[];
}

export const firesFor = (reason: Reason | undefined): Fires => (reason ? FIRES[reason] : "none");

/** The baseline's instant, unless the audience is newer than that, and whether a timer is due. */
interface Timing {
  instant: number;
  isTimerDue: boolean;
}

/** The rule "Which changes fire actions", for one of today's profiles. */
export function transitionsOf(profile: Subject, update: Update): Transition[] {
  const ways = [update, ...afterEarlyUpdates(profile, update)].map((each) => transitionsIn(profile, each));
  return Object.keys(update.after.config.audiences ?? {}).flatMap((audience) => {
    const found = ways.map((way) => way.find((each) => each.audience === audience));
    const reasons = [...new Set(found.flatMap((each) => each?.reasons ?? [undefined]))];
    return found.some(Boolean) ? [{ ...found.find(Boolean), reasons }] : [];
  });
}

function transitionsIn(profile: Subject, update: Update): Transition[] {
  const { config, now } = update.after;
  const recorded = recordedParts(profile, update);
  const stages = stagesOf(profile, recorded, update);
  const baseline = baselineEvents(profile, update);
  const hasLiveEvents = baseline.length < profile.events.length;
  const hasLostNews = update.after.copies.some(
    (copy) =>
      update.isNew(copy) &&
      !profile.own.includes(copy.anchor) &&
      recorded.some(({ former, holdsId }) => holdsId && former.own.includes(copy.anchor)),
  );
  // New identity rules have moved events to an identifier that has also broken off its profile.
  const hasLostMoves = recorded.some(
    ({ former, holdsId, own, events }) =>
      former && !holdsId && events.length < baseline.filter(({ anchor }) => own.includes(anchor)).length,
  );
  const timings = possibleTimings(profile, recorded, update);

  return Object.keys(config.audiences ?? {}).flatMap((audience) => {
    const isCurrent = profile.audiences.includes(audience);
    /** Whether the person is yet to make the change: an entry goes by any part, and an exit by the strongest. */
    const isAhead = <T extends Part>(parts: T[], isIn: (part: T) => boolean) =>
      isCurrent ? !parts.some(isIn) : isStrongestIn(parts, isIn);
    const wasRecorded = ({ former, holdsId }) => holdsId && former.audiences.includes(audience);

    const reasonAt = ({ instant, isTimerDue }: Timing): Reason | undefined => {
      const at = Math.max(instant, update.editedAt.get(audience) ?? 0);
      const isIn = ({ id, events }) => isMember(audience, id, events, at, config);

      if (isIn({ id: profile.id, events: baseline }) !== isCurrent) {
        const undoes = isCurrent ? isStrongestIn(recorded, wasRecorded) : !recorded.some(wasRecorded);
        if (undoes) return undefined;
        const isByTimeAlone =
          isTimerDue && isMember(audience, profile.id, baseline, now, config) === isCurrent;
        return !hasLiveEvents || isByTimeAlone ? "time" : "event";
      }

      if (!isAhead(recorded, wasRecorded)) return undefined;
      // The last stage is the baseline, where the change has been made. So it was made just after this one.
      const { name } = stages[stages.findLastIndex(({ parts }) => isAhead(parts, isIn)) + 1];
      // New identity rules take events away as an erasure does, so history is judged by the events that remain.
      const isLossEnough = (): boolean =>
        recorded.some(
          ({ former, holdsId, own }) => holdsId && former.own.some((each) => !own.includes(each)),
        ) &&
        !isAhead(
          recorded.map((part) => ({ ...part, events: part.events.filter((event) => !update.isNew(event)) })),
          isIn,
        );
      if (
        name === "edits and history" &&
        update.hasNewRules &&
        !update.editedAt.has(audience) &&
        isLossEnough()
      )
        return "losses";
      // The first stage uses today's definition, so it cannot tell an erasure from an edit.
      return name === "erased events" && update.editedAt.has(audience) ? "edits and history" : name;
    };

    const reasons = [...new Set(timings.map(reasonAt))];
    if (hasLostNews && reasons.includes("edits and history") && !reasons.includes("losses"))
      reasons.push("losses");
    if (hasLostMoves && reasons.includes("history links")) reasons.push("losses");
    if (reasons.every((reason) => reason === undefined)) return [];
    return [{ profile: profile.id, audience, type: isCurrent ? "entered" : "exited", reasons }];
  });
}

function isStrongestIn<T extends Part>(parts: T[], isIn: (part: T) => boolean): boolean {
  const strongest = parts.find(({ existed }) => existed);
  return strongest !== undefined && isIn(strongest);
}

/** The first is the plainest reading: a timer is set for the instant at which a membership does change. */
function possibleTimings(
  profile: Subject,
  parts: ReturnType<typeof recordedParts>,
  update: Update,
): Timing[] {
  const { before, after, isNew } = update;
  const live = profile.events.filter((event) => isNew(event) && !event.arrival.isHistory);
  const firstArrival = Math.min(...live.map(({ receivedAt }) => receivedAt));
  const timers = parts.flatMap(({ former, holdsId }) =>
    former ? [{ holdsId, instants: possibleTimers(former, update) }] : [],
  );
  // A timer belongs to a profile's id, so a part that has left that id behind need not inherit it.
  const latest = Math.min(...timers.filter(({ holdsId }) => holdsId).map(({ instants }) => instants[0]));
  const earlier = timers.flatMap(({ instants }) => instants).filter((instant) => instant < latest);
  return [latest, ...new Set(earlier)].map((timer) => ({
    instant: Math.max(before.now, Math.min(after.now, firstArrival - 1, timer - 1)),
    isTimerDue: timer <= after.now,
  }));
}
