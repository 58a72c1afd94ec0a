import type { Store } from "../../core/store.ts";
import { retryItem } from "../actions/deliveries.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { type EveryoneParts, recomputeEveryone } from "../jobs/recompute-everyone.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { backdateCaps } from "../storage/caps.ts";
import { walkOpenDeliveries } from "../storage/deliveries.ts";
import type { Erased, Erasure } from "../storage/erasures.ts";
import { erasurePages, writeErasure } from "../storage/erasures.ts";
import type { Clock } from "../storage/sequence-ids.ts";

interface ClockJobParts extends EveryoneParts {
  store: Store;
  clock: Clock;
  clockHistory: ClockHistory;
  coordinator: Coordinator;
  erased: Erased;
}

/**
 * Saves the clock's history. When a single server's clock has gone back, it puts right what was done while the clock
 * was ahead. On a shared store that never happens: a server whose clock is off does no work.
 */
export class ClockJob implements Job {
  readonly idleMs = 1000;
  readonly #parts: ClockJobParts;
  readonly #log: WorkLog;
  readonly #warn: (message: string) => void;

  constructor(parts: ClockJobParts, log: WorkLog, warn: (message: string) => void) {
    this.#parts = parts;
    this.#log = log;
    this.#warn = warn;
  }

  async backlog(): Promise<number> {
    return Number(this.#mustPutRight);
  }

  async step(): Promise<boolean> {
    const { store, clock, coordinator, clockHistory } = this.#parts;
    if (!coordinator.heldShards().includes(0)) return false;
    coordinator.checkReady();
    if (this.#mustPutRight) {
      this.#warn("The clock has gone back, so every profile's audiences are being worked out again.");
      // These cannot be undone, so they are done only for a clock that has come back from a leap, not for a slow one.
      if (!clockHistory.isSlow) {
        await this.#backdateErasures();
        await backdateCaps(store, clock());
      }
      await this.#hastenDeliveries();
      await recomputeEveryone(this.#parts, this.#log);
      await clockHistory.notePutRight();
    }
    await clockHistory.saveIfDue();
    return false;
  }

  get #mustPutRight(): boolean {
    const { coordinator, clockHistory } = this.#parts;
    return coordinator.policy.repairsClockSetbacks && clockHistory.hasGoneBack;
  }

  /** An erasure that is dated in the future would drop the person's new events as replays. */
  async #backdateErasures(): Promise<void> {
    const { store, clock, erased } = this.#parts;
    for await (const page of erasurePages(store)) {
      for (const { sequenceId, erasure } of page) {
        const now = clock();
        if (erasure.at <= now) continue;
        const backdated: Erasure = {
          ...erasure,
          serial: erasure.serial ?? erasure.at,
          at: now,
          deletedAt: now,
        };
        await writeErasure(store, { sequenceId, erasure: backdated });
        erased.add(backdated);
      }
    }
  }

  /** A webhook that failed while the clock was ahead would wait until that time comes. */
  async #hastenDeliveries(): Promise<void> {
    for await (const page of walkOpenDeliveries(this.#parts.store)) {
      const waiting = page.filter(({ delivery }) => !delivery.isGivenUp);
      await this.#log.post(waiting.map(({ id, delivery }) => retryItem(id, delivery)));
    }
  }
}
