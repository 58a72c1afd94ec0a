import type { Delivery } from "../storage/deliveries.ts";
import type { Failure } from "./sender.ts";

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
/** The waits between attempts: about two days in all. */
const BACKOFF_MS = [
  SECOND,
  5 * SECOND,
  30 * SECOND,
  2 * MINUTE,
  10 * MINUTE,
  30 * MINUTE,
  ...[1, 3, 6, 12, 24].map((hours) => hours * HOUR),
];
const MAX_WAIT_MS = 24 * HOUR;
const GIVEN_UP_LIFE_MS = 30 * 24 * HOUR;

/** When a delivery is next due after a failed attempt, and whether that is to delete it. */
export function scheduleAfter(
  { attempts, manualAttempts = 0, resumes }: Delivery,
  { isFinal, retryAfterMs = 0 }: Failure,
  now: number,
): { due: number; isGivenUp: boolean } {
  const givenUp = { due: now + GIVEN_UP_LIFE_MS, isGivenUp: true };
  if (isFinal) return givenUp;
  // An operator's retry is an extra attempt, after which the schedule goes on as it was.
  if (resumes)
    return resumes.isGivenUp
      ? givenUp
      : { ...resumes, due: Math.max(resumes.due, now + Math.min(retryAfterMs, MAX_WAIT_MS)) };
  const backoffMs = BACKOFF_MS[attempts - manualAttempts];
  if (backoffMs === undefined) return givenUp;
  const waitMs = Math.min(Math.max(backoffMs * (1 + Math.random() / 10), retryAfterMs), MAX_WAIT_MS);
  return { due: now + Math.ceil(waitMs), isGivenUp: false };
}
