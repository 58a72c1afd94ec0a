import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { Config } from "../../../core/config/config.ts";
import type { PreparedEvents } from "../../../engine/engine.ts";
import { assert } from "../../../util/assert.ts";
import type { Report } from "../../monitoring/fault-log.ts";
import type { Bulk } from "../body-readers.ts";
import { type Packed, unpack } from "./packing.ts";

/** The main thread writes what these threads prepare, and could not keep up with more of them. */
const MAX_THREADS = 3;
/** For a smaller body, handing it to a thread takes longer than preparing it here. */
const MIN_BODY_BYTES = 4 * 2 ** 10;
// A waiting body has already been admitted, and needs more memory once it is prepared. So each thread's queue is short.
const MAX_WAITING_JOBS = 16;
const MAX_WAITING_BYTES = 4 * 2 ** 20;
const YOUNG_HEAP_MB = 48;

export interface PreparerJob {
  bulk: Bulk;
  body: Uint8Array;
  receivedAt: number;
}

/** Parses and prepares large bodies on other threads. A thread is started only when a body needs one. */
export class PreparerPool {
  readonly #report: Report;
  readonly #limit = Math.min(availableParallelism() - 1, MAX_THREADS);
  #threads: Thread[] = [];
  #isStopped = false;

  constructor(report: Report) {
    this.#report = report;
  }

  /**
   * Gives undefined, at once or as the promise's value, if the caller must prepare the body itself. That happens when
   * the body is small, when the threads are busy, and when the whole body is bad (the caller then gets the error
   * itself).
   */
  prepare(config: Config, job: PreparerJob): Promise<PreparedEvents | undefined> | undefined {
    if (job.body.length < MIN_BODY_BYTES || this.#isStopped) return undefined;
    for (const thread of this.#threads) if (thread.config !== config) thread.retire();
    this.#threads = this.#threads.filter(({ isRetired }) => !isRetired);
    const [idlest] = this.#threads.toSorted((a, b) => a.load - b.load);
    if (
      idlest?.load !== 0 &&
      this.#threads.length < this.#limit &&
      this.#threads.every(({ isReady }) => isReady)
    )
      this.#threads.push(new Thread(config, this.#report));
    return idlest && idlest.load < 1 ? idlest.prepare(job) : undefined;
  }

  /**
   * No thread starts after this. An abandoned request can still call `prepare`, and a new thread would keep the process
   * alive.
   */
  stop(): void {
    this.#isStopped = true;
    for (const thread of this.#threads) thread.retire();
  }
}

class Thread {
  readonly config: Config;
  isReady = false;
  isRetired = false;
  readonly #worker: Worker;
  /** The jobs that the thread has not answered yet. It answers them in order. */
  readonly #waiting: { bytes: number; resolve(packed: Packed | undefined): void }[] = [];

  constructor(config: Config, report: Report) {
    this.config = config;
    this.#worker = new Worker(new URL("./preparer-thread.js", import.meta.url), {
      workerData: { plain: config.plain, upcoming: config.upcoming },
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    });
    this.#worker.on("message", (packed: Packed | undefined) => {
      this.isReady = true;
      this.#waiting.shift()?.resolve(packed);
      if (this.isRetired) this.retire();
    });
    this.#worker.on("error", report).on("exit", () => {
      this.isRetired = true;
      for (const { resolve } of this.#waiting.splice(0)) resolve(undefined);
    });
  }

  /** How full the thread's queue is. At 1 or more, the thread gets no new jobs. */
  get load(): number {
    const bytes = this.#waiting.reduce((total, job) => total + job.bytes, 0);
    return this.isReady ? Math.max(this.#waiting.length / MAX_WAITING_JOBS, bytes / MAX_WAITING_BYTES) : 1;
  }

  async prepare(job: PreparerJob): Promise<PreparedEvents | undefined> {
    assert(this.isReady && !this.isRetired, "only a running thread gets a job, so every job is answered");
    const packed = await new Promise<Packed | undefined>((resolve) => {
      this.#waiting.push({ bytes: job.body.length, resolve });
      this.#worker.postMessage(job);
    });
    return packed && unpack(packed);
  }

  /** Ends the thread once it has answered every waiting job. */
  retire(): void {
    this.isRetired = true;
    if (this.#waiting.length === 0) void this.#worker.terminate();
  }
}
