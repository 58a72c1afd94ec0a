import type { WorkLog } from "../../jobs/work-log.ts";
import type { Job } from "../../jobs/worker.ts";

const MAX_WAITING = 10_000;

/** Asks for anchors to be rolled up. A request that is lost costs only speed, and the next read makes it again. */
export interface RollupRequests {
  /** A rollup that is broken is discarded first. */
  request(anchorKey: string, options?: { isBroken: boolean }): void;
}

/** Sends requests through the work log, to whichever server holds the anchor's shard. */
export class PostedRollupRequests implements RollupRequests, Job {
  readonly #log: WorkLog;
  /** For each anchor, whether its rollup is broken. */
  readonly #waiting = new Map<string, boolean>();

  constructor(log: WorkLog) {
    this.#log = log;
  }

  request(anchorKey: string, { isBroken = false } = {}): void {
    if (this.#waiting.size < MAX_WAITING)
      this.#waiting.set(anchorKey, isBroken || this.#waiting.get(anchorKey) === true);
  }

  async backlog(): Promise<number> {
    return this.#waiting.size;
  }

  async step(): Promise<boolean> {
    const requests = [...this.#waiting];
    await this.#log.post(requests.map(([key, isBroken]) => ({ type: "rollup", key, isBroken })));
    for (const [anchorKey] of requests) this.#waiting.delete(anchorKey);
    return false;
  }
}
