import type { Entry } from "../storage/event-log.ts";

/**
 * Whether a purge meets this event for the first time in the log of `owner`. A duplicate can say something else than its
 * first copy did, and never counted, so nothing of it may outlive the purge.
 */
export function isFirstCopy(seen: Set<string>, owner: string, { fingerprint }: Entry): boolean {
  return seen.size < seen.add(owner + fingerprint).size;
}
