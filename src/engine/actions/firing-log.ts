import { isoTime } from "../../core/timestamp.ts";
import { groupBy } from "../../util/groups.ts";
import type { CappedLog, CappedLogParts } from "../storage/capped-log.ts";
import { type Progress, readProgress } from "../storage/deliveries.ts";
import type { LoggedFiring } from "../storage/latest-firings.ts";
import { latestFirings } from "../storage/latest-firings.ts";
import type { Page, PageRequest } from "../storage/page.ts";

export interface Firing extends Omit<LoggedFiring, "time" | "hasWebhook"> {
  time: string;
  /** Null if it has no webhook. */
  delivery: Progress["state"] | null;
}

/** The latest firings, for an operator to look at. Nothing waits for it, so a crash can lose the last few. */
export class FiringLog {
  readonly #parts: CappedLogParts;
  readonly #rows: CappedLog<LoggedFiring>;

  constructor(parts: CappedLogParts) {
    this.#parts = parts;
    this.#rows = latestFirings(parts);
  }

  note(firing: LoggedFiring): void {
    this.#rows.add([firing]).catch(() => {});
  }

  /** Newest first. */
  async list({ action, ...request }: PageRequest & { action?: string | undefined }): Promise<Page<Firing>> {
    const { items: wanted, next } = await this.#rows.list(
      request,
      action === undefined ? undefined : (firing) => firing.action === action,
    );
    // A firing that was evaluated again after a failure is in the log twice.
    const firings = [...groupBy(wanted, ({ id }) => id).values()].map(([latest]) => latest as LoggedFiring);
    const progress = await readProgress(
      this.#parts.store,
      firings.map(({ id }) => id),
    );
    return {
      items: firings.map(({ hasWebhook, ...firing }, index) => ({
        ...firing,
        time: isoTime(firing.time),
        delivery: progress[index]?.state ?? (hasWebhook ? "pending" : null),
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
