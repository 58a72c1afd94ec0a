import { setMaxListeners } from "node:events";
import { assert } from "../../util/assert.ts";
import { pause } from "../../util/sleep.ts";
import type { Wakeup } from "../../util/wakeup.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { WorkLog } from "./work-log.ts";

/** On a single server, new work rings a wakeup, so a job has only the clock to look at. */
const UNPOLLED_IDLE_MS = 1000;
const REST_MS = 20;
const POLLS_PER_SETTLING = 20;
const RETRY_MS = 1000;

export type OnError = (error: unknown) => void;

export interface Job {
  /** How long to wait when nothing is due, if that is not the usual. */
  readonly idleMs?: number | undefined;
  /** How soon something is known to fall due. The wait is no longer than this. */
  readonly dueInMs?: number;
  /** It ends the wait early. */
  readonly wakeup?: Wakeup;
  /** The shortest wait, if that is not the usual. Work that comes meanwhile is done in one step. */
  readonly restMs?: number | undefined;
  /**
   * Does a bounded piece of the work that is due, and resolves to whether more is due.
   * It calls `onError` for a failure that does not stop the step.
   */
  step(onError: OnError): Promise<boolean>;
  /** How much work is due, besides what the work log shows. */
  backlog?(): Promise<number>;
  /** Runs after the last step. */
  finish?(): Promise<void>;
}

/** Runs the background's jobs, each at its own pace, so that one that is stuck holds up no other. */
export class Worker {
  readonly #jobs: Job[];
  readonly #log: WorkLog;
  readonly #idleMs: number;
  readonly #stopping = new AbortController();
  #running: Promise<void>[] = [];

  constructor(coordinator: Coordinator, log: WorkLog, jobs: Job[]) {
    this.#jobs = jobs;
    // Every job listens for the signal while it waits.
    setMaxListeners(jobs.length, this.#stopping.signal);
    this.#log = log;
    const isPolled = coordinator.commits.logVersion === undefined;
    this.#idleMs = isPolled
      ? Math.max(coordinator.settlingMs / POLLS_PER_SETTLING, REST_MS)
      : UNPOLLED_IDLE_MS;
  }

  /** The work that is waiting on all servers. The jobs are asked before the log, since they hand work on through it. */
  async backlog(): Promise<{ count: number; entries: SequenceId[] }> {
    const shares = await Promise.all(this.#jobs.map((job) => job.backlog?.() ?? 0));
    const entries = await this.#log.unfinished();
    return { count: shares.reduce((total, share) => total + share, entries.length), entries };
  }

  start(onError: OnError): void {
    assert(this.#running.length === 0, "a worker is started only once, so no job runs twice at a time");
    this.#running = this.#jobs.map((job) => this.#run(job, onError));
  }

  /** One step of each job, for a worker that has not been started. */
  async step(): Promise<void> {
    for (const job of this.#jobs)
      await job.step((error) => {
        throw error;
      });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#running);
    await Promise.allSettled(this.#jobs.map((job) => job.finish?.()));
  }

  async #wait({ wakeup, restMs = REST_MS, idleMs = this.#idleMs, dueInMs = idleMs }: Job): Promise<void> {
    const { signal } = this.#stopping;
    const waitMs = Math.min(idleMs, dueInMs);
    await pause(wakeup ? Math.min(restMs, waitMs) : waitMs, signal);
    if (wakeup && waitMs > restMs) await wakeup.sleep(waitMs - restMs, signal);
  }

  async #run(job: Job, onError: OnError): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        if (!(await job.step(onError))) await this.#wait(job);
      } catch (error) {
        onError(error);
        await pause(RETRY_MS, signal);
      }
    }
  }
}
