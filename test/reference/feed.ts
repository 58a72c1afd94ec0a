import { keyOf } from "./identifiers.ts";
import type { Subject, Update } from "./states.ts";
import type { Reason, Transition } from "./transitions.ts";

export type Cause = "definition" | "import" | "identity" | "event" | "time";

const CAUSES: Cause[] = ["definition", "import", "identity", "event", "time"];

/** An entry that the change feed must have. */
export interface Change {
  profile: string;
  type: "entered" | "exited" | "merged" | "split" | "erased";
  audience: string | null;
  into?: string;
  /** There are several where the specification does not choose. */
  causes: Cause[];
  /** Set if the specification neither asks for this entry nor forbids it. */
  isOptional?: boolean;
}

/** The feed is about ids, so it follows from comparing each id's recorded profile with today's. */
export function changesOf(update: Update, transitions: Transition[]): Change[] {
  const { before, after, erased, hasNewRules } = update;
  const [recorded, current] = [before, after].map(({ subjects }) =>
    subjects.filter(({ events }) => events.length > 0),
  );
  const isErased = ({ own }: Subject) => erased.includes(own[0]);
  const byIdentity: Cause[] = hasNewRules ? ["definition", "identity"] : ["identity"];
  const changes: Change[] = [];

  for (const old of recorded) {
    const heir = current.find(({ own }) => own.includes(old.own[0]));
    const about = { profile: old.id, audience: null, causes: isErased(old) ? CAUSES : byIdentity };
    const lost = old.own.filter((name) => !heir?.own.includes(name));
    const isKept = heir?.id === old.id && !isErased(old);
    if (heir && !isKept && !isErased(old)) changes.push({ ...about, type: "merged", into: heir.id });
    if (lost.length > 0) changes.push({ ...about, type: "split", isOptional: !isKept });
    if (!isKept) for (const audience of old.audiences) changes.push({ ...about, type: "exited", audience });
  }
  // Which ids an erasure names depends on what the background had seen of them.
  for (const name of erased)
    changes.push({
      profile: keyOf(name, after.config),
      type: "erased",
      audience: null,
      causes: CAUSES,
      isOptional: true,
    });

  for (const profile of current) {
    const old = recorded.find((each) => each.id === profile.id && !isErased(each));
    for (const audience of Object.keys(after.config.audiences ?? {})) {
      const isMember = profile.audiences.includes(audience);
      if (isMember === (old?.audiences.includes(audience) ?? false)) continue;
      const transition = transitions.find(
        (each) => each.profile === profile.id && each.audience === audience,
      );
      const causes = (transition?.reasons ?? [undefined]).flatMap((reason) =>
        causesFor(reason, profile, audience, update, byIdentity),
      );
      changes.push({
        profile: profile.id,
        type: isMember ? "entered" : "exited",
        audience,
        causes: [...new Set(causes)],
      });
    }
  }
  return changes;
}

function causesFor(
  reason: Reason | undefined,
  profile: Subject,
  audience: string,
  { before, after, editedAt, isNew }: Update,
  byIdentity: Cause[],
): Cause[] {
  if (reason === "event" || reason === "time") return [reason];

  const related = [
    profile,
    ...before.subjects.filter(({ own }) => own.some((name) => profile.own.includes(name))),
  ];
  const arrivals = after.copies.filter(
    (copy) => isNew(copy) && related.some(({ own }) => own.includes(copy.anchor)),
  );
  const causes: Cause[] = [];
  if (editedAt.has(audience) || byIdentity.includes("definition")) causes.push("definition");
  if (arrivals.some(({ arrival }) => arrival.isHistory)) causes.push("import");
  if (reason !== undefined) {
    const isSameProfile = before.subjects.some(({ own }) => String(own) === String(profile.own));
    const isNewcomer = profile.own.length === 1 && related.length === 1;
    // Where identifiers have moved as well, the id may have made the change at another stage than the person.
    return (isSameProfile || isNewcomer) && reason === "edits and history"
      ? causes
      : [...byIdentity, ...causes];
  }
  // The id's membership has changed and the person's has not. The id may have got there by itself as well.
  if (profile.events.some((event) => isNew(event) && !event.arrival.isHistory)) causes.push("event");
  return [...byIdentity, ...causes, "time"];
}
