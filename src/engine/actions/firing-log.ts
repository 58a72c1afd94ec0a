import type { Config } from "../../core/config/config.ts";
import { isoTime } from "../../core/timestamp.ts";
import { groupBy } from "../../util/groups.ts";
import type { CappedLog, CappedLogParts } from "../storage/capped-log.ts";
import type { DeliveryState } from "../storage/deliveries.ts";
import { readDeliveries } from "../storage/deliveries.ts";
import type { LoggedFiring } from "../storage/latest-firings.ts";
import { latestFirings } from "../storage/latest-firings.ts";
import type { Page, PageRequest } from "../storage/page.ts";

export interface Firing extends Omit<LoggedFiring, "time"> {
  time: string;
  /** Null if it has no webhook. */
  delivery: "pending" | "retrying" | "failed" | "delivered" | null;
}

interface FiringLogParts extends CappedLogParts {
  config: Config;
}

/** The latest firings, for an operator to look at. Nothing waits for it, so a crash can lose the last few. */
export class FiringLog {
  readonly #parts: FiringLogParts;
  readonly #rows: CappedLog<LoggedFiring>;

  constructor(parts: FiringLogParts) {
    this.#parts = parts;
    this.#rows = latestFirings(parts);
  }

  note(firing: LoggedFiring): void {
    this.#rows.add([firing]).catch(() => {});
  }

  /** Newest first. */
  async list(request: PageRequest): Promise<Page<Firing>> {
    const { store, config } = this.#parts;
    const { items, next } = await this.#rows.list(request);
    // A firing that was evaluated again after a failure is in the log twice.
    const firings = [...groupBy(items, ({ id }) => id).values()].map(([latest]) => latest as LoggedFiring);
    const states = await readDeliveries(
      store,
      firings.map(({ id }) => id),
    );
    const hasWebhook = (action: string): boolean =>
      config.actions.some(({ name, webhook }) => name === action && webhook);
    return {
      items: firings.map((firing, index) => ({
        ...firing,
        time: isoTime(firing.time),
        delivery: deliveryOf(states[index]) ?? (hasWebhook(firing.action) ? "pending" : null),
      })),
      next,
    };
  }

  async forget(keys: string[], before: number): Promise<void> {
    await this.#rows.idle();
    await this.#rows.remove(({ profile, time }) => time < before && keys.includes(profile));
  }

  idle(): Promise<void> {
    return this.#rows.idle();
  }
}

function deliveryOf(state: DeliveryState): Firing["delivery"] {
  if (state === undefined) return null;
  if (state === "closed") return "delivered";
  const { isGivenUp, attempts } = state;
  if (isGivenUp) return "failed";
  return attempts > 0 ? "retrying" : "pending";
}
