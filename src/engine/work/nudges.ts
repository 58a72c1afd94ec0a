import type { Context } from "../context.ts";
import type { Nudge, WorkLog } from "./work-log.ts";
import type { Job } from "./worker.ts";

const MAX_WAITING = 10_000;

/** Asks for anchors to be rolled up. A nudge that is lost costs only speed, and the next read repeats it. */
export interface Nudges {
  nudge(anchorKey: string, why: Nudge): void;
}

/** Sends nudges through the work log, to whichever server holds the anchor's shard. */
export class PostedNudges implements Nudges, Job {
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #waiting = new Map<string, Nudge>();

  constructor(context: Context, log: WorkLog) {
    this.#context = context;
    this.#log = log;
  }

  nudge(anchorKey: string, why: Nudge): void {
    if (this.#waiting.size < MAX_WAITING && this.#waiting.get(anchorKey) !== "broken")
      this.#waiting.set(anchorKey, why);
  }

  async backlog(): Promise<number> {
    return this.#waiting.size;
  }

  async step(): Promise<boolean> {
    const touched = [...this.#waiting];
    if (touched.length === 0) return false;
    const { store, stamps, fleet } = this.#context;
    fleet.checkReady();
    await store.write(this.#log.entries({ stamp: stamps.next(), touched }));
    for (const [anchorKey] of touched) this.#waiting.delete(anchorKey);
    return false;
  }
}
