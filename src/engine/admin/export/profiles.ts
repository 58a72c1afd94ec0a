import type { Store } from "../../../core/store.ts";
import { groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import type { Profile } from "../../profiles/profile-snapshot.ts";
import type { ProfileParts } from "../../profiles/profiles.ts";
import { Profiles } from "../../profiles/profiles.ts";
import type { RollupRequests } from "../../profiles/rollups/rollup-requests.ts";
import type { LinkTable } from "../../storage/link-table.ts";
import { throttle } from "../../storage/throttled-store.ts";
import { Owners, type WalkedIdentifier } from "./owners.ts";

const GROUP_KEYS = 128;
const PARALLEL_KEYS = 16;
/** A profile can be large, so few more are held than are read at once. */
const PAGE_PROFILES = 2 * PARALLEL_KEYS;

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
  const readEntity = profiles.entityReader({ at });
  const profileOf = async (person: NamedPerson): Promise<Profile[]> => {
    const found = await profiles.observe(person, { at, readEntity });
    return found && (audience === undefined || found.audiences.includes(audience)) ? [found.profile] : [];
  };
  for await (const people of allPeople(parts)) {
    if (people.length === 0) yield [];
    for (const group of groupsOf(people, PAGE_PROFILES))
      yield (await mapAtMost(group, PARALLEL_KEYS, profileOf)).flat();
  }
}

/**
 * Every person, with events or not, some at a time. Each is resolved when the walk reaches the key that is their id.
 * A caller that will not read consent can say so, and then an identifier with no links needs no read of its own.
 */
export async function* allPeople(
  parts: ExportParts,
  { withConsent = true } = {},
): AsyncGenerator<NamedPerson[]> {
  const owners = new Owners(throttle(parts));
  for await (const identifiers of walkIdentifiers(parts.links)) {
    for (const group of groupsOf(identifiers, GROUP_KEYS)) {
      parts.coordinator.checkReady();
      const people = await mapAtMost(group, PARALLEL_KEYS, (each) => owners.personWithId(each, withConsent));
      yield people.filter((person) => person !== undefined);
    }
  }
}

async function* walkIdentifiers(links: LinkTable): AsyncGenerator<WalkedIdentifier[]> {
  const identifiers: WalkedIdentifier[] = [];
  for await (const rows of links.walk()) {
    for (const { key, name, link } of rows) {
      const latest = identifiers.at(-1);
      if (name !== undefined) identifiers.push({ key, identifier: name, rows: 0, lastRow: undefined });
      else if (latest?.key === key) {
        latest.rows++;
        latest.lastRow = link;
      }
    }
    // The last one may go on in the next page.
    yield identifiers.splice(0, identifiers.length - 1);
  }
  yield identifiers;
}
