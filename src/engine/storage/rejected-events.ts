import { CappedLog, type CappedLogParts } from "./capped-log.ts";

export const KEPT_REJECTIONS = 10_000;

export interface RejectedEvent {
  reason: string;
  receivedAt: string;
  raw: string;
}

/** The partition of the `rejected` table that holds the latest rejected events. */
export function rejectedEvents(parts: CappedLogParts): CappedLog<RejectedEvent> {
  return new CappedLog(parts, { table: "rejected", partition: "latest" }, KEPT_REJECTIONS);
}
