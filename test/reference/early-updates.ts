import { audiencesOf, type Subject, type Update } from "./states.ts";

/**
 * The update as it would be if one of the profiles that it joins had just had an update of its own, which changed no
 * membership. That can count the live events of any identifier that has no new link.
 */
export function afterEarlyUpdates(profile: Subject, update: Update): Update[] {
  if (profile.own.length === 1) return [];
  const { before, after, isNew } = update;
  const isNewLink = (anchor: string, other: string) =>
    !before.copies.some((copy) => copy.anchor === anchor && copy.others.includes(other));
  const linked = after.copies.flatMap(({ anchor, others }) =>
    others.flatMap((other) => (isNewLink(anchor, other) ? [anchor, other] : [])),
  );
  return before.subjects.flatMap((former) => {
    if (profile.own.every((name) => former.own.includes(name))) return [];
    const early = profile.events.filter(
      (event) =>
        isNew(event) &&
        !event.arrival.isHistory &&
        former.own.includes(event.anchor) &&
        !linked.includes(event.anchor),
    );
    const events = [...former.events, ...early];
    const isSame =
      String(audiencesOf(former.id, events, after.now, after.config)) === String(former.audiences);
    if (early.length === 0 || !isSame) return [];
    const subjects = before.subjects.map((each) => (each === former ? { ...former, events } : each));
    return {
      ...update,
      before: { ...before, subjects },
      isNew: (copy) => isNew(copy) && !early.some(({ arrival }) => arrival === copy.arrival),
    };
  });
}
