import type { WorkLog } from "../../jobs/work-log.ts";
import type { Job } from "../../jobs/worker.ts";
import type { RollupReason } from "../../storage/work-item.ts";

const MAX_WAITING = 10_000;

/** Asks for anchors to be rolled up. A request that is lost costs only speed, and the next read makes it again. */
export interface RollupRequests {
  request(anchorKey: string, reason: RollupReason): void;
}

/** Sends requests through the work log, to whichever server holds the anchor's shard. */
export class PostedRollupRequests implements RollupRequests, Job {
  readonly #log: WorkLog;
  readonly #waiting = new Map<string, RollupReason>();

  constructor(log: WorkLog) {
    this.#log = log;
  }

  request(anchorKey: string, reason: RollupReason): void {
    if (this.#waiting.size < MAX_WAITING && this.#waiting.get(anchorKey) !== "broken")
      this.#waiting.set(anchorKey, reason);
  }

  async backlog(): Promise<number> {
    return this.#waiting.size;
  }

  async step(): Promise<boolean> {
    const requests = [...this.#waiting];
    await this.#log.post(requests.map(([key, reason]) => ({ type: "rollup", key, reason })));
    for (const [anchorKey] of requests) this.#waiting.delete(anchorKey);
    return false;
  }
}
