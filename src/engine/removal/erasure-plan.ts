import { quote } from "../../core/errors.ts";
import { type Identifier, UUID } from "../../core/identity/identifier.ts";
import { shortHash } from "../../core/measure.ts";
import { mapAtMost } from "../../util/groups.ts";
import { Conflict } from "../identity/corrections.ts";
import { IdentityResolver, type NamedPerson } from "../identity/identity-resolver.ts";
import type { Profile } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { pastLimits, type ScopeParts, strongerNeighbours, usedByOthers } from "./scope.ts";

const PARALLEL_KEYS = 8;

/** The identifier that was to be erased is not one person's. */
export class AmbiguousErasure extends Conflict {
  readonly profiles: Profile[];

  constructor(ref: string, profiles: Profile[]) {
    const ids = profiles.map(({ id }) => id).join(", ");
    super(
      `${quote(ref)} does not name one person, so nobody was erased. Erase by id any of the profiles that use it: ${ids}.`,
    );
    this.profiles = profiles;
  }
}

/** The identifiers that an erasure covers. */
export interface ErasurePlan {
  person: NamedPerson;
  /** These go with all their links. */
  own: Identifier[];
  /** These lose their events, and keep the links that other people's events have made. */
  shared: Identifier[];
  /** The person's events name these, but a limit keeps them out of the profile. They are treated as shared. */
  beyond: Identifier[];
  /** It changes whenever the identifiers do. */
  version: string;
}

export interface ErasurePreview extends ErasurePlan {
  /** How many events are anchored on all of those identifiers. */
  eventCount: number;
}

/** Undefined if there is no such profile. Throws `AmbiguousErasure`. */
export async function planErasure(
  parts: ScopeParts,
  profiles: Profiles,
  ref: string,
): Promise<ErasurePlan | undefined> {
  parts.coordinator.checkReady();
  const person = await new IdentityResolver(parts).find(ref);
  if (!person) return undefined;
  const common = await usedByOthers(parts, person);
  if (!(await isOnePerson(parts, profiles, ref, person, common))) return undefined;
  const own = person.own.filter((identifier) => !common.includes(identifier));
  const shared = [...new Set([...common, ...person.shared])];
  const beyond = await pastLimits(parts, person);
  return {
    person,
    own,
    shared,
    beyond,
    version: shortHash([own, shared, beyond].map((list) => list.toSorted())),
  };
}

export async function previewErasure(
  parts: ScopeParts,
  profiles: Profiles,
  ref: string,
): Promise<ErasurePreview | undefined> {
  const plan = await planErasure(parts, profiles, ref);
  if (!plan) return undefined;
  const keys = [...plan.own, ...plan.shared, ...plan.beyond].map(parts.keyOf);
  return {
    ...plan,
    eventCount: (await profiles.observe({ ...plan.person, keys }, {}))?.profile.eventCount ?? 0,
  };
}

/** Resolves to false if there is nobody, and throws if `ref` could mean several people. */
async function isOnePerson(
  parts: ScopeParts,
  profiles: Profiles,
  ref: string,
  person: NamedPerson,
  common: Identifier[],
): Promise<boolean> {
  const { identity } = parts.config;
  const isKey = UUID.test(ref);
  const named = (
    isKey ? person.own[person.keys.indexOf(ref.toLowerCase())] : identity.parse(ref)
  ) as Identifier;
  const itself = (await profiles.observe(person, {}))?.profile;
  // An erasure by email address means the people who use the address, even if the address has events of its own.
  const isCommonContact = !isKey && common.includes(named) && identity.typeOf(named).kind === "contact";
  if (itself && !isCommonContact) return true;
  const users = await mapAtMost(await strongerNeighbours(parts, named), PARALLEL_KEYS, (each) =>
    profiles.read(each),
  );
  const byId = new Map(
    [...users, itself].flatMap((profile) => (profile ? [[profile.id, profile] as const] : [])),
  );
  if ([...byId.keys()].some((id) => id !== person.id)) throw new AmbiguousErasure(ref, [...byId.values()]);
  return itself !== undefined;
}
