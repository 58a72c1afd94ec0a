import { pause } from "../../util/sleep.ts";

/** After a scrub the disk rests for a second for each megabyte of the store, which bounds the average rate of writing. */
const REST_MS_PER_BYTE = 1000 / 2 ** 20;
/** A scrub that failed gives no size, so the rest is this many times as long as the attempt. */
const REST_PER_FAILED_MS = 20;
/** A run of erasures has ended once it has paused for this share of its length. A lone erasure thus waits for nothing. */
const PAUSE_SHARE = 0.5;
/** Erasures that never stop coming must not put a scrub off for longer than this. */
const MAX_GATHERING_MS = 60_000;
/** A server can stop only between two steps of a job, so one step waits for a scrub no longer than this. */
const STEP_MS = 1000;

/**
 * Decides when the store is scrubbed. A scrub rewrites the whole store, however many erasures it serves, so erasures
 * are gathered for it, and the disk rests between two. It uses the monotonic clock, which never jumps.
 */
export class Scrubber {
  readonly #scrub: () => Promise<number>;
  #restsUntil = 0;
  /** When the erasures that now wait began to come, and when more were last on their way. */
  #gathering: { since: number; lastGrewAt: number } | undefined;
  #running: Promise<void> | undefined;

  /** `scrub` resolves to the store's size in bytes. */
  constructor(scrub: () => Promise<number>) {
    this.#scrub = scrub;
  }

  /** True from the start of a scrub until `advance` has reported its end. */
  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Whether to start a scrub now, given that an erasure is waiting for one. */
  isDue(areMoreComing: boolean): boolean {
    const now = performance.now();
    this.#gathering ??= { since: now, lastGrewAt: now };
    if (areMoreComing) this.#gathering.lastGrewAt = now;
    const { since, lastGrewAt } = this.#gathering;
    const hasEnded = !areMoreComing && now - lastGrewAt >= (lastGrewAt - since) * PAUSE_SHARE;
    return now >= this.#restsUntil && (hasEnded || now - since >= MAX_GATHERING_MS);
  }

  /** Starts a scrub unless one is running, and waits a little for it. Resolves to whether it has ended. */
  async advance(): Promise<boolean> {
    this.#running ??= this.#run();
    const waiting = new AbortController();
    const ended = this.#running.then(
      () => true,
      () => true,
    );
    const hasEnded = await Promise.race([ended, pause(STEP_MS, waiting.signal)]);
    waiting.abort();
    if (!hasEnded) return false;
    await this.#running.finally(() => {
      this.#running = undefined;
    });
    return true;
  }

  async #run(): Promise<void> {
    const startedAt = performance.now();
    try {
      const storeBytes = await this.#scrub();
      this.#restsUntil = performance.now() + storeBytes * REST_MS_PER_BYTE;
      this.#gathering = undefined;
    } catch (error) {
      this.#restsUntil = performance.now() + (performance.now() - startedAt) * REST_PER_FAILED_MS;
      throw error;
    }
  }
}
