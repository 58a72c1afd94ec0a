import type { AudienceVerdict, Definitions } from "../../core/config/definitions.ts";
import { isSameJson } from "../../core/json.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { Profile } from "../profiles/profile-snapshot.ts";
import type { ExportParts } from "./export/profiles.ts";
import { quietProfiles, sampleOf } from "./sample.ts";

const SAMPLED_PROFILES = 200;
const SHOWN_PROFILES = 20;

export interface Preview {
  /** Null if none was chosen, or there is no such profile. */
  chosen: { profile: Profile; audiences: AudienceVerdict[] } | null;
  sample: {
    size: number;
    isEveryone: boolean;
    /** How many of the sample would be in each audience, and how many are now. `membersNow` is null for a new audience. */
    audiences: { name: string; members: number; membersNow: number | null }[];
    /** Those whose audiences would change come first. */
    profiles: Profile[];
  };
}

/** Computes a sample of profiles under proposed attributes and audiences. It writes nothing. */
export async function preview(
  parts: ExportParts,
  definitions: Definitions,
  ref: string | undefined,
  signal: AbortSignal,
): Promise<Preview> {
  parts.coordinator.checkReady();
  const current = quietProfiles(parts);
  const proposed = quietProfiles({ ...parts, config: { ...parts.config, definitions } });
  // A draft leaves the entity types as they are, so both readers can share their figures.
  const options = { readEntity: current.entityReader({}) };
  const person = ref === undefined ? undefined : await new IdentityResolver(parts).find(ref);
  const chosen = person && (await proposed.observe(person, options));

  const { items, isEveryone } = await sampleOf(parts, SAMPLED_PROFILES, signal, async (each) => {
    const [before, after] = [await current.observe(each, options), await proposed.observe(each, options)];
    return before && after && { before: before.audiences, after };
  });
  const changes = ({ before, after }: (typeof items)[number]): number =>
    Number(!isSameJson(before.toSorted(), after.audiences.toSorted()));
  const audiences = definitions.audiences.map(({ name }) => ({
    name,
    members: items.filter(({ after }) => after.audiences.includes(name)).length,
    membersNow: parts.config.definitions.audiences.some((audience) => audience.name === name)
      ? items.filter(({ before }) => before.includes(name)).length
      : null,
  }));
  const profiles = items
    .toSorted((a, b) => changes(b) - changes(a) || b.after.audiences.length - a.after.audiences.length)
    .slice(0, SHOWN_PROFILES)
    .map(({ after }) => after.profile);
  return {
    chosen: chosen ? { profile: chosen.profile, audiences: definitions.explain(chosen.subject) } : null,
    sample: { size: items.length, isEveryone, audiences, profiles },
  };
}
