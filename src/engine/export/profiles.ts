import { groupsOf, mapAtMost } from "../../core/groups.ts";
import type { Context } from "../context.ts";
import { NAME_KEY } from "../links.ts";
import { pacedStore } from "../paced-store.ts";
import type { Profile } from "../read/observation.ts";
import { Profiles } from "../read/profiles.ts";
import type { Nudges } from "../work/nudges.ts";
import { Owners } from "./owners.ts";

const GROUP_KEYS = 128;
const PARALLEL_KEYS = 16;

/** Every profile, or an audience's members, some at a time. Each is worked out when the walk meets its id. */
export async function* allProfiles(
  direct: Context,
  nudges: Nudges,
  audience: string | undefined,
): AsyncGenerator<Profile[]> {
  const context: Context = { ...direct, store: pacedStore(direct.store) };
  const owners = new Owners(context);
  const profiles = new Profiles(context, nudges);
  const profileWithId = async (key: string): Promise<Profile[]> => {
    const person = await owners.personWithId(key);
    const profile = person && (await profiles.observe(person, {}))?.profile;
    return profile && (audience === undefined || profile.audiences.includes(audience)) ? [profile] : [];
  };

  for await (const rows of context.store.walk("links")) {
    const keys = rows.filter(({ key }) => key === NAME_KEY).map(({ partition }) => partition);
    for (const group of groupsOf(keys, GROUP_KEYS)) {
      context.fleet.checkReady();
      yield (await mapAtMost(group, PARALLEL_KEYS, profileWithId)).flat();
    }
  }
}
