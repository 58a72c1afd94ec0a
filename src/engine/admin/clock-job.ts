import { scanPages } from "../../core/store.ts";
import { Caps } from "../actions/caps.ts";
import type { Delivery } from "../actions/deliveries.ts";
import type { Context } from "../context.ts";
import { recomputeEveryone } from "../jobs/recompute-everyone.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { ERASURES, type Erasure } from "../storage/erasures.ts";
import { Mark } from "../storage/marks.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { workRequest } from "../storage/work-item.ts";

const PAGE_ROWS = 1000;

/**
 * Saves the clock's history. When a single server's clock has gone back, it puts right what was done while the clock
 * was ahead. On a shared store that never happens: a server whose clock is off does no work.
 */
export class ClockJob implements Job {
  readonly idleMs = 1000;
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #warn: (message: string) => void;

  constructor(context: Context, log: WorkLog, warn: (message: string) => void) {
    this.#context = context;
    this.#log = log;
    this.#warn = warn;
  }

  async backlog(): Promise<number> {
    return Number(this.#mustPutRight);
  }

  async step(): Promise<boolean> {
    const { store, clock, coordinator, clockHistory } = this.#context;
    if (!coordinator.heldShards().includes(0)) return false;
    coordinator.checkReady();
    if (this.#mustPutRight) {
      this.#warn("The clock has gone back, so every profile's audiences are being worked out again.");
      // These cannot be undone, so they are done only for a clock that has come back from a leap, not for a slow one.
      if (!clockHistory.isSlow) {
        await this.#backdateErasures();
        await new Caps(store).backdate(clock());
      }
      await this.#hastenDeliveries();
      await recomputeEveryone(this.#context, this.#log, 0);
      await clockHistory.notePutRight();
    }
    await clockHistory.saveIfDue();
    return false;
  }

  get #mustPutRight(): boolean {
    return !this.#context.store.sharing && this.#context.clockHistory.hasGoneBack;
  }

  /** An erasure that is dated in the future would drop the person's new events as replays. */
  async #backdateErasures(): Promise<void> {
    const { store, clock, erased } = this.#context;
    for await (const rows of scanPages(store, ERASURES, PAGE_ROWS)) {
      for (const { key, value } of rows) {
        const erasure: Erasure = JSON.parse(value);
        const now = clock();
        if (erasure.at <= now) continue;
        const backdated: Erasure = {
          ...erasure,
          serial: erasure.serial ?? erasure.at,
          at: now,
          deletedAt: now,
        };
        await store.write([{ ...ERASURES, key, value: JSON.stringify(backdated) }]);
        erased.add(backdated);
      }
    }
  }

  /** A webhook that failed while the clock was ahead would wait until that time comes. */
  async #hastenDeliveries(): Promise<void> {
    for await (const rows of this.#context.store.walk("deliveries")) {
      const retries = rows.flatMap(({ partition: id, key, value }): WorkItem[] => {
        const delivery: Delivery | undefined = key === "state" && value ? JSON.parse(value) : undefined;
        return delivery && !delivery.isGivenUp ? [workRequest(delivery.owner, Mark.RETRY, id)] : [];
      });
      await this.#log.post(retries);
    }
  }
}
