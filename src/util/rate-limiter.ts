/** Requests reach the other side unevenly, so the limit is kept with this much to spare. */
const SPARE = 1.05;
/** Timers fire late. This much lost time may be made up, or a high rate could never be reached. */
const CATCH_UP_MS = 20;

/** Spaces requests evenly. */
export class RateLimiter {
  /** By `performance.now()`. */
  #nextAt = Number.NEGATIVE_INFINITY;

  get waitMs(): number {
    return Math.max(this.#nextAt - performance.now(), 0);
  }

  /** Takes a turn if one has come. With no rate, one always has. */
  take(perSecond: number | undefined): boolean {
    if (perSecond === undefined) return true;
    const now = performance.now();
    if (now < this.#nextAt) return false;
    const from = now - this.#nextAt <= CATCH_UP_MS ? this.#nextAt : now;
    this.#nextAt = from + (1000 / perSecond) * SPARE;
    return true;
  }
}
