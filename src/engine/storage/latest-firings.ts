import type { Range } from "../../core/store.ts";
import type { CappedLogParts } from "./capped-log.ts";
import { CappedLog } from "./capped-log.ts";

const KEPT_FIRINGS = 1000;
export const LATEST_FIRINGS: Range = { table: "meta", partition: "latest firings" };

export interface LoggedFiring {
  id: string;
  action: string;
  profile: string;
  time: number;
  /** Whether its action had a webhook then. Store format 3 did not record it. */
  hasWebhook?: boolean;
}

/** The log of the latest firings. It is in `meta`, not in `firings`, because a backup has no need of it. */
export function latestFirings(parts: CappedLogParts): CappedLog<LoggedFiring> {
  return new CappedLog(parts, LATEST_FIRINGS, KEPT_FIRINGS);
}
