import type { Event } from "../../../core/event.ts";
import type { Engine, ShownEvent, TimelineRequest } from "../../../engine/engine.ts";

/**
 * Nothing records which event set a trait or an identifier, so the history is searched. The search reads at most two
 * pages, of these sizes.
 */
const PAGE_LIMITS = [30, 1000];

interface Search {
  names: string[];
  isOldestFirst: boolean;
  namesIn(event: Event): string[];
}

/** For each name, the first event from one end of a profile's history that has it. */
export async function findOrigins(
  { profiles }: Engine,
  profileId: string,
  { names, isOldestFirst, namesIn }: Search,
): Promise<Map<string, ShownEvent>> {
  const origins = new Map<string, ShownEvent>();
  const missing = new Set(names);
  let cursor: string | undefined;
  for (const limit of PAGE_LIMITS) {
    if (missing.size === 0) break;
    const request: TimelineRequest = { limit, cursor, isOldestFirst };
    const page = await profiles.events(profileId, request);
    for (const event of page?.items ?? [])
      for (const name of namesIn(asStored(event))) if (missing.delete(name)) origins.set(name, event);
    cursor = page?.next;
    if (cursor === undefined) break;
  }
  return origins;
}

export function asStored(event: ShownEvent): Event {
  return { ...event, time: Date.parse(event.time), receivedAt: Date.parse(event.receivedAt) };
}
