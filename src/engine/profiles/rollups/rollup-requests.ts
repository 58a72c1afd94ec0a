import type { WorkLog } from "../../jobs/work-log.ts";
import type { Job } from "../../jobs/worker.ts";
import type { Marks } from "../../storage/marks.ts";
import { workRequest } from "../../storage/work-item.ts";

const MAX_WAITING = 10_000;

/** Asks for anchors to be rolled up. A request that is lost costs only speed, and the next read makes it again. */
export interface RollupRequests {
  /** `why` is `LONG` or `BROKEN`. */
  request(anchorKey: string, why: Marks): void;
}

/** Sends requests through the work log, to whichever server holds the anchor's shard. */
export class PostedRollupRequests implements RollupRequests, Job {
  readonly #log: WorkLog;
  readonly #waiting = new Map<string, Marks>();

  constructor(log: WorkLog) {
    this.#log = log;
  }

  request(anchorKey: string, why: Marks): void {
    if (this.#waiting.size < MAX_WAITING)
      this.#waiting.set(anchorKey, why | (this.#waiting.get(anchorKey) ?? 0));
  }

  async backlog(): Promise<number> {
    return this.#waiting.size;
  }

  async step(): Promise<boolean> {
    const requests = [...this.#waiting];
    await this.#log.post(requests.map(([anchorKey, why]) => workRequest(anchorKey, why)));
    for (const [anchorKey] of requests) this.#waiting.delete(anchorKey);
    return false;
  }
}
