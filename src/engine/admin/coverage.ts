import type { ExportParts } from "./export/profiles.ts";
import { quietProfiles, sampleOf } from "./sample.ts";

const SAMPLED_PROFILES = 2000;

type Share = Record<"counted" | "withAccount", number>;

/** How much of what is stored belongs to someone with an account. */
export async function accountCoverage(
  parts: ExportParts,
  signal: AbortSignal,
): Promise<{ isEveryone: boolean; profiles: Share; events: Share }> {
  const reader = quietProfiles(parts);
  const { items, isEveryone } = await sampleOf(parts, SAMPLED_PROFILES, signal, async (person) => {
    const snapshot = await reader.observe(person, {});
    const hasAccount = person.own.some((each) => parts.config.identity.typeOf(each).kind === "account");
    return snapshot && { hasAccount, events: snapshot.profile.eventCount };
  });
  const known = items.filter(({ hasAccount }) => hasAccount);
  const eventsOf = (some: typeof items): number => some.reduce((total, { events }) => total + events, 0);
  return {
    isEveryone,
    profiles: { counted: items.length, withAccount: known.length },
    events: { counted: eventsOf(items), withAccount: eventsOf(known) },
  };
}
