import { groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { Context } from "../../context.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import type { Profile } from "../../profiles/profile-snapshot.ts";
import { Profiles } from "../../profiles/profiles.ts";
import type { RollupRequests } from "../../profiles/rollups/rollup-requests.ts";
import { NAME_KEY } from "../../storage/links.ts";
import { paced } from "../../storage/throttled-store.ts";
import { Owners } from "./owners.ts";

const GROUP_KEYS = 128;
const PARALLEL_KEYS = 16;

export interface Selection {
  audience?: string;
  /** As for a read: this instant is now, and later events are left out. */
  at?: number | undefined;
}

/** Every profile, or an audience's members, some at a time. */
export async function* allProfiles(
  context: Context,
  rollupRequests: RollupRequests,
  { audience, at }: Selection,
): AsyncGenerator<Profile[]> {
  const profiles = new Profiles(paced(context), rollupRequests);
  const profileOf = async (person: NamedPerson): Promise<Profile[]> => {
    const found = await profiles.observe(person, { at });
    return found && (audience === undefined || found.audiences.includes(audience)) ? [found.profile] : [];
  };
  for await (const people of allPeople(context))
    yield (await mapAtMost(people, PARALLEL_KEYS, profileOf)).flat();
}

/** Everyone, with events or not, some at a time. Each is worked out when the walk meets their id. */
export async function* allPeople(context: Context): AsyncGenerator<NamedPerson[]> {
  const owners = new Owners(paced(context));
  for await (const rows of context.store.walk("links")) {
    const keys = rows.filter(({ key }) => key === NAME_KEY).map(({ partition }) => partition);
    for (const group of groupsOf(keys, GROUP_KEYS)) {
      context.coordinator.checkReady();
      const people = await mapAtMost(group, PARALLEL_KEYS, (key) => owners.personWithId(key));
      yield people.filter((person) => person !== undefined);
    }
  }
}
