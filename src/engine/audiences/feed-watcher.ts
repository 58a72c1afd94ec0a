import { pause } from "../../util/sleep.ts";

/** For each shard, how many pages its feed has. */
export type PageCounts = number[];

interface Waiter {
  isMetBy(counts: PageCounts): boolean;
  resolve(counts: PageCounts): void;
  reject(error: unknown): void;
}

/** Watches the length of the feed for all of a server's streams at once. It reads nothing while no stream waits. */
export class FeedWatcher {
  readonly #readCounts: () => Promise<PageCounts>;
  readonly #pollMs: number | undefined;
  readonly #waiters = new Set<Waiter>();
  /** The latest counts that were read. It is undefined unless the watcher is running. */
  #counts: PageCounts | undefined;
  #isRunning = false;
  #wake: (() => void) | undefined;

  /** If `pollMs` is undefined, the feed grows only when `notify` says so. */
  constructor(readCounts: () => Promise<PageCounts>, pollMs: number | undefined) {
    this.#readCounts = readCounts;
    this.#pollMs = pollMs;
  }

  notify(): void {
    this.#wake?.();
  }

  /** Resolves to the first counts that pass the test. It rejects if the store fails, or when `signal` aborts. */
  async until(isMetBy: Waiter["isMetBy"], signal: AbortSignal): Promise<PageCounts> {
    signal.throwIfAborted();
    if (this.#counts && isMetBy(this.#counts)) return this.#counts;
    let waiter!: Waiter;
    const met = new Promise<PageCounts>((resolve, reject) => {
      waiter = { isMetBy, resolve, reject };
    });
    const abort = (): void => waiter.reject(signal.reason);
    signal.addEventListener("abort", abort);
    this.#waiters.add(waiter);
    if (!this.#isRunning) void this.#run();
    try {
      return await met;
    } finally {
      this.#waiters.delete(waiter);
      signal.removeEventListener("abort", abort);
    }
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    while (this.#waiters.size > 0) {
      // The wait begins before the read, so that a commit which lands during the read is not missed.
      const nextRead = this.#untilFeedMayHaveGrown();
      try {
        this.#counts = await this.#readCounts();
      } catch (error) {
        for (const waiter of this.#waiters) waiter.reject(error);
        break;
      }
      for (const waiter of this.#waiters) if (waiter.isMetBy(this.#counts)) waiter.resolve(this.#counts);
      await nextRead;
    }
    this.#counts = undefined;
    this.#isRunning = false;
  }

  #untilFeedMayHaveGrown(): Promise<void> {
    if (this.#pollMs !== undefined) return pause(this.#pollMs);
    return new Promise((wake) => {
      this.#wake = wake;
    });
  }
}
