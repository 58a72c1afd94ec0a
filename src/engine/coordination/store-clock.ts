import type { Sharing } from "../../core/store.ts";
import type { Clock } from "../storage/sequence-ids.ts";

/** A quick answer gives a more exact sample than a slow one, so it is preferred to slower ones for this long. */
const SAMPLE_LIFE_MS = 30_000;

interface ClockSample {
  /** The store's time minus the monotonic clock's. */
  offsetMs: number;
  errorMs: number;
  takenAt: number;
}

/** The store's time, carried forward on the monotonic clock, so that a jump of this server's wall clock shows at once. */
export class StoreClock {
  readonly #sharing: Sharing;
  readonly #toleranceMs: number;
  readonly #uptime: Clock;
  #sample: ClockSample = { offsetMs: 0, errorMs: Number.POSITIVE_INFINITY, takenAt: 0 };

  constructor(sharing: Sharing, toleranceMs: number, uptime: Clock = () => performance.now()) {
    this.#sharing = sharing;
    this.#toleranceMs = toleranceMs;
    this.#uptime = uptime;
  }

  async read(): Promise<void> {
    const askedAt = this.#uptime();
    const time = await this.#sharing.now();
    const errorMs = (this.#uptime() - askedAt) / 2;
    const isGood = errorMs <= Math.max(this.#sample.errorMs, this.#toleranceMs / 4);
    if (isGood || askedAt - this.#sample.takenAt > SAMPLE_LIFE_MS) {
      this.#sample = { offsetMs: time - askedAt - errorMs, errorMs, takenAt: askedAt };
    }
  }

  now(): number {
    return Math.round(this.#uptime() + this.#sample.offsetMs);
  }

  /** Says why a clock cannot be trusted to make sequence ids. Undefined if it can be. */
  faultOf(clock: Clock): string | undefined {
    const driftMs = clock() - this.now();
    if (Math.abs(driftMs) + this.#sample.errorMs <= this.#toleranceMs) return undefined;
    if (this.#sample.errorMs > this.#toleranceMs / 2)
      return "The store answers too slowly for this server to check its clock by it.";
    const gap = `${Math.abs(driftMs) / 1000} s ${driftMs > 0 ? "ahead of" : "behind"}`;
    return `This server's clock is ${gap} the store's, and may differ by ${this.#toleranceMs / 1000} s. Set both by NTP.`;
  }
}
