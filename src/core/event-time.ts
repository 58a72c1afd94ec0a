import { BadEvent, quote } from "./errors.ts";
import type { Json } from "./json.ts";
import { parseTimestamp } from "./timestamp.ts";

/** An earlier time comes from a clock that was never set. */
const EARLIEST_TIME = Date.UTC(1971, 0);
const TOLERATED_SKEW_MS = 60_000;

export interface SenderClock {
  sentAt: number | undefined;
  /**
   * Whether the SDK sets `sentAt` again on each attempt. If it does not, an old `sentAt` may only mean that the
   * device was offline, and not that its clock is slow.
   */
  restamped: boolean;
}

/** When an event happened. Without `clock`, the timestamp is never corrected. */
export function eventTime(timestamp: Json | undefined, receivedAt: number, clock?: SenderClock): number {
  if (timestamp === undefined || timestamp === null || timestamp === "") return receivedAt;
  const stated = parseTimestamp(timestamp);
  if (stated === undefined) {
    throw new BadEvent(`The timestamp is not a time: ${quote(timestamp)}. Send ISO 8601 or an epoch number.`);
  }
  if (stated < EARLIEST_TIME) return receivedAt;
  const corrected = stated + correctionMs(receivedAt, clock);
  return Math.min(corrected < EARLIEST_TIME ? stated : corrected, receivedAt);
}

function correctionMs(receivedAt: number, clock: SenderClock | undefined): number {
  if (clock?.sentAt === undefined || clock.sentAt < EARLIEST_TIME) return 0;
  const skew = receivedAt - clock.sentAt;
  return skew < -TOLERATED_SKEW_MS || (skew > TOLERATED_SKEW_MS && clock.restamped) ? skew : 0;
}
