import type { Store } from "../../../core/store.ts";
import { groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import type { Profile } from "../../profiles/profile-snapshot.ts";
import type { ProfileParts } from "../../profiles/profiles.ts";
import { Profiles } from "../../profiles/profiles.ts";
import type { RollupRequests } from "../../profiles/rollups/rollup-requests.ts";
import { throttle } from "../../storage/throttled-store.ts";
import { Owners } from "./owners.ts";

const GROUP_KEYS = 128;
const PARALLEL_KEYS = 16;

export interface ExportParts extends ProfileParts {
  store: Store;
}

export interface Selection {
  audience?: string;
  /** Profiles are computed as of this instant, without any later events. */
  at?: number | undefined;
}

/** Every profile, or an audience's members, some at a time. */
export async function* allProfiles(
  parts: ExportParts,
  rollupRequests: RollupRequests,
  { audience, at }: Selection,
): AsyncGenerator<Profile[]> {
  const profiles = new Profiles(throttle(parts), rollupRequests);
  const profileOf = async (person: NamedPerson): Promise<Profile[]> => {
    const found = await profiles.observe(person, { at });
    return found && (audience === undefined || found.audiences.includes(audience)) ? [found.profile] : [];
  };
  for await (const people of allPeople(parts))
    yield (await mapAtMost(people, PARALLEL_KEYS, profileOf)).flat();
}

/** Every person, with events or not, some at a time. Each is resolved when the walk reaches the key that is their id. */
export async function* allPeople(parts: ExportParts): AsyncGenerator<NamedPerson[]> {
  const owners = new Owners(throttle(parts));
  for await (const names of parts.links.walkNames()) {
    const keys = names.map(({ key }) => key);
    for (const group of groupsOf(keys, GROUP_KEYS)) {
      parts.coordinator.checkReady();
      const people = await mapAtMost(group, PARALLEL_KEYS, (key) => owners.personWithId(key));
      yield people.filter((person) => person !== undefined);
    }
  }
}
