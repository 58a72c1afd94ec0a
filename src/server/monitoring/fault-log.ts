import type { Logger } from "pino";
import { UserError } from "../../core/errors.ts";
import { StoreUnavailable } from "../../core/store.ts";

/**
 * A full disk or a dead broker fails every attempt, so each class of expected fault is logged at most once in this
 * time.
 */
const QUIET_MS = 10_000;

export type Report = (error: unknown) => void;

export function reportTo(log: Logger): Report {
  const quietUntil = new Map<unknown, number>();
  return (error) => {
    if (!(error instanceof StoreUnavailable || error instanceof UserError)) {
      log.error({ err: error }, "Unexpected failure");
    } else if (performance.now() >= (quietUntil.get(error.constructor) ?? 0)) {
      quietUntil.set(error.constructor, performance.now() + QUIET_MS);
      log.error(error.message);
    }
  };
}
