import { type IdentifiedEvent, withoutRepeats } from "./events.ts";
import { idOf, typesOf } from "./identifiers.ts";
import { type Person, resolveIdentity } from "./identity.ts";
import type { Subject, Update } from "./states.ts";

/** What lies between the recorded membership and the baseline, in the order in which it is applied. */
export type StageName =
  "erased events" | "edits and history" | "losses" | "erasures" | "history links" | "live links";

/** Some of a profile's identifiers, which were one profile at some stage. */
export interface Part {
  /** The strongest first. */
  own: string[];
  /** The id and the events by which its membership is judged. */
  id: string;
  events: IdentifiedEvent[];
  /** Whether it has baseline events. */
  existed: boolean;
}

export interface RecordedPart extends Part {
  /** The recorded profile that it was cut from, unless its identifier is new. */
  former: Subject | undefined;
  /** Whether it has that profile's id, and so its recorded audiences. */
  holdsId: boolean;
}

export interface Stage {
  name: StageName;
  /** The strongest first. */
  parts: Part[];
}

type Owners = Map<string, Person>;

export function baselineEvents({ events }: Subject, { isNew }: Update): IdentifiedEvent[] {
  return events.filter((event) => event.arrival.isHistory || !isNew(event));
}

/** The recorded profiles, cut down to the identifiers of one of today's. An erased identifier counts as never seen. */
export function recordedParts(profile: Subject, update: Update): RecordedPart[] {
  const { before, after, erased, isNew } = update;
  const formerOf = (name: string) =>
    erased.includes(name) ? undefined : before.subjects.find(({ own }) => own.includes(name));
  const groups = groupBy(profile.own, (a, b) => formerOf(a) !== undefined && formerOf(a) === formerOf(b));
  return groups.map((own) => {
    const former = formerOf(own[0]);
    const events = baselineEvents(profile, update).filter(({ anchor }) => own.includes(anchor));
    // New identity rules can move another profile's events here. That is a join, so it comes at a later stage.
    const wasHere = (event: IdentifiedEvent) =>
      isNew(event) || former?.events.some(({ arrival }) => arrival === event.arrival);
    return {
      own,
      id: groups.length > 1 && former ? former.id : idOf(own, after.config),
      events: events.filter(wasHere),
      existed: events.length > 0,
      former,
      holdsId: former !== undefined && own.includes(former.own[0]),
    };
  });
}

/** How the recorded parts become the baseline. */
export function stagesOf(profile: Subject, recorded: RecordedPart[], update: Update): Stage[] {
  const { after } = update;
  const baseline = baselineEvents(profile, update);
  const partOf = (own: string[]): Part => {
    const events = baseline.filter(({ anchor }) => own.includes(anchor));
    return { own, id: idOf(own, after.config), events, existed: events.length > 0 };
  };
  const join = (parts: Part[], owners: Owners): Part[] => {
    const haveOneOwner = (a: Part, b: Part) =>
      a.own.some((name) => owners.get(name)?.own.some((other) => b.own.includes(other)));
    return groupBy(parts, haveOneOwner).map((group) =>
      group.length === 1
        ? group[0]
        : partOf(profile.own.filter((name) => group.some(({ own }) => own.includes(name)))),
    );
  };
  const afterErasures = recorded.length > 1 ? join(recorded, ownersAfterErasures(update)) : recorded;
  const afterHistory = recorded.length > 1 ? join(afterErasures, ownersAfterHistory(update)) : recorded;
  const afterEdits = recorded.map((part) => onEarlierLinks(part, update));
  const remaining = afterEdits.map((part) => ({
    ...part,
    events: part.events.filter((event) => !update.isNew(event)),
  }));
  const hasErasedEvents = recorded.some(
    ({ former, holdsId }) => holdsId && former.events.some(({ anchor }) => update.erased.includes(anchor)),
  );
  return [
    ...(hasErasedEvents ? [{ name: "erased events" as const, parts: remaining }] : []),
    { name: "edits and history", parts: afterEdits },
    { name: "losses", parts: recorded },
    { name: "erasures", parts: afterErasures },
    { name: "history links", parts: afterHistory.map((part) => ({ ...partOf(part.own), id: part.id })) },
    { name: "live links", parts: [partOf(profile.own)] },
  ];
}

/**
 * The part that holds a recorded id stands for that whole profile. Any other part of it is no profile yet. Erased events
 * are gone before anything is judged, since nobody can read them again.
 */
function onEarlierLinks(part: RecordedPart, { after, erased, isNew }: Update): Part {
  const { former, holdsId } = part;
  if (!former) return part;
  if (!holdsId) return { ...part, events: [] };
  const kept = former.events.filter(({ anchor }) => !erased.includes(anchor));
  const history = withoutRepeats(after.copies).filter(
    (event) => isNew(event) && event.arrival.isHistory && former.own.includes(event.anchor),
  );
  return { ...part, id: former.id, events: withoutRepeats([...kept, ...history]) };
}

function ownersAfterErasures(update: Update): Owners {
  const { before, after } = update;
  const kept = before.copies.flatMap((copy) => {
    const today = after.copies.find(({ arrival }) => arrival === copy.arrival);
    const stands = (name: string) => !update.erased.includes(name) || today?.others.includes(name);
    return update.erased.includes(copy.anchor) ? [] : [{ ...copy, others: copy.others.filter(stands) }];
  });
  return resolveIdentity(kept, typesOf(before.config), earlierCorrections(update));
}

/**
 * A link is live if a live event made it in the same batch as history did, or in an earlier one. An event that only
 * repeats a link, with no earlier time, does not make it.
 */
function ownersAfterHistory(update: Update): Owners {
  const { before, after, isNew } = update;
  const repeats = ({ anchor, time }: IdentifiedEvent, other: string) =>
    before.copies.some((old) => old.anchor === anchor && old.others.includes(other) && old.time <= time);
  const live = after.copies.filter((copy) => isNew(copy) && !copy.arrival.isHistory);
  const isLiveLink = ({ anchor, arrival }: IdentifiedEvent, other: string) =>
    live.some(
      (copy) =>
        copy.arrival.batch <= arrival.batch &&
        copy.anchor === anchor &&
        copy.others.includes(other) &&
        !repeats(copy, other),
    );
  const copies = after.copies
    .filter((copy) => !live.includes(copy))
    .map((copy) => ({ ...copy, others: copy.others.filter((other) => !isLiveLink(copy, other)) }));
  return resolveIdentity(copies, typesOf(after.config), earlierCorrections(update));
}

function earlierCorrections({ before, erased }: Update) {
  const stands = (pair: string[]) => !pair.some((name) => erased.includes(name));
  return { merge: before.corrections.merge.filter(stands), unlink: before.corrections.unlink };
}

/** The groups that `isWith` connects, in the order of their first items. */
function groupBy<T>(items: T[], isWith: (a: T, b: T) => boolean): T[][] {
  const groups: T[][] = [];
  for (const item of items) {
    if (groups.some((group) => group.includes(item))) continue;
    const group = [item];
    for (const member of group)
      group.push(...items.filter((other) => !group.includes(other) && isWith(member, other)));
    groups.push(group);
  }
  return groups;
}
