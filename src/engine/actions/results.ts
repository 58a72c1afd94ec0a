import type { Action, Goal } from "../../core/action.ts";
import { type Billionths, toBillionths, toDouble } from "../../core/decimal.ts";
import { isEntityId } from "../../core/entities/ids.ts";
import type { Event } from "../../core/event.ts";
import { type Arm, type Lift, liftOf } from "../../core/lift.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import { type IdentityParts, IdentityResolver } from "../identity/identity-resolver.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { FiringRecords, ShownRecord } from "./firing-records.ts";

const PEOPLE_PER_GROUP = 256;
const PARALLEL_PEOPLE = 16;

export interface ArmResults extends Arm {
  /** The sum of the goal's `of` over the events that reached it. */
  value: number;
  /** The people who have not converted, and still can. */
  open: number;
}

export interface Results {
  /** These count firings, and the arms count people, or the entities that the action fires for. */
  firings: Record<
    "triggered" | "suppressed" | "heldOut" | "fired" | "cancelled" | "pending" | "failed" | "delivered",
    number
  >;
  suppressedBy: Record<"policy" | "cap" | "policyCap", number>;
  treated: ArmResults;
  heldOut: ArmResults;
  lift: Lift | null;
}

/** A person's first firing. */
interface Start {
  time: number;
  isHeldOut: boolean;
}

interface ResultParts extends IdentityParts {
  clock: Clock;
  records: FiringRecords;
  profiles: Profiles;
}

/** Reads all of an action's records, and then the events that followed each person's first. */
export async function resultsOf(
  parts: ResultParts,
  { name, goal }: Action,
  signal: AbortSignal,
): Promise<Results> {
  const firings = {
    triggered: 0,
    suppressed: 0,
    heldOut: 0,
    fired: 0,
    cancelled: 0,
    pending: 0,
    failed: 0,
    delivered: 0,
  };
  const suppressedBy = { policy: 0, cap: 0, policyCap: 0 };
  const starts = new Map<string, Start>();
  for await (const { records, suppressed } of parts.records.all(name)) {
    signal.throwIfAborted();
    suppressedBy.policy += suppressed.policy ?? 0;
    suppressedBy.cap += suppressed.cap ?? 0;
    suppressedBy.policyCap += suppressed.policy_cap ?? 0;
    const counted = records.filter(({ outcome }) => outcome !== "suppressed");
    for (const { outcome, delivery } of counted) {
      firings[outcome === "held_out" ? "heldOut" : "fired"]++;
      if (delivery) firings[delivery === "retrying" ? "pending" : delivery]++;
    }
    await noteStarts(parts, starts, counted);
  }
  firings.suppressed = suppressedBy.policy + suppressedBy.cap + suppressedBy.policyCap;
  firings.triggered = firings.suppressed + firings.heldOut + firings.fired;

  const armOf = async (isHeldOut: boolean): Promise<ArmResults> => {
    const people = [...starts].filter(([, start]) => start.isHeldOut === isHeldOut);
    const arm = { people: people.length, converted: 0, open: 0 };
    if (!goal) return { ...arm, value: 0 };
    let total: Billionths = 0n;
    await mapAtMost(people, PARALLEL_PEOPLE, async ([id, { time }]) => {
      signal.throwIfAborted();
      const value = await valueAfter(parts.profiles, id, time, goal);
      total += value ?? 0n;
      if (value !== undefined) arm.converted++;
      else if (time + goal.withinMs >= parts.clock()) arm.open++;
    });
    return { ...arm, value: toDouble(total) };
  };
  const [treated, heldOut] = [await armOf(false), await armOf(true)];
  return { firings, suppressedBy, treated, heldOut, lift: goal ? liftOf(treated, heldOut) : null };
}

/**
 * Keeps each person's first firing, under today's profile id. A cancelled one counts as treated, because the arm that
 * is held out also has the people whose deliveries would have been cancelled.
 */
async function noteStarts(
  parts: IdentityParts,
  starts: Map<string, Start>,
  records: ShownRecord[],
): Promise<void> {
  for (const group of groupsOf(records, PEOPLE_PER_GROUP)) {
    const resolver = new IdentityResolver(parts, { remembers: true });
    await mapAtMost(group, PARALLEL_PEOPLE, async ({ profile, time, outcome }) => {
      const id = isEntityId(profile) ? profile : (await resolver.find(profile))?.id;
      const start = { time: Date.parse(time), isHeldOut: outcome === "held_out" };
      const known = id && starts.get(id);
      const isFirst = !known || start.time < known.time || (start.time === known.time && start.isHeldOut);
      if (id && isFirst) starts.set(id, start);
    });
  }
}

/** Undefined if the person has not reached the goal. */
async function valueAfter(
  profiles: Profiles,
  id: string,
  time: number,
  goal: Goal,
): Promise<Billionths | undefined> {
  let total: Billionths | undefined;
  const count = (event: Event): false => {
    if (goal.matches(event)) total = (total ?? 0n) + (toBillionths(goal.valueOf(event)) ?? 0n);
    return false;
  };
  const span = {
    from: time + 1,
    until: time + goal.withinMs + 1,
    isOldestFirst: true,
    limit: 1,
    wanted: count,
  };
  let cursor: string | undefined;
  do cursor = (await profiles.events(id, { ...span, cursor }))?.next;
  while (cursor !== undefined);
  return total;
}
