import type { Context } from "../context.ts";
import { quietProfiles, sampleOf } from "./sample.ts";

const SAMPLED_PROFILES = 2000;

type Share = Record<"counted" | "withAccount", number>;

/** How much of what is stored belongs to someone with an account. */
export async function accountCoverage(
  context: Context,
  signal: AbortSignal,
): Promise<{ isEveryone: boolean; profiles: Share; events: Share }> {
  const reader = quietProfiles(context);
  const { items, isEveryone } = await sampleOf(context, SAMPLED_PROFILES, signal, async (person) => {
    const observation = await reader.observe(person, {});
    const hasAccount = person.own.some((each) => context.config.identity.typeOf(each).kind === "account");
    return observation && { hasAccount, events: observation.profile.eventCount };
  });
  const known = items.filter(({ hasAccount }) => hasAccount);
  const eventsOf = (some: typeof items): number => some.reduce((total, { events }) => total + events, 0);
  return {
    isEveryone,
    profiles: { counted: items.length, withAccount: known.length },
    events: { counted: eventsOf(items), withAccount: eventsOf(known) },
  };
}
