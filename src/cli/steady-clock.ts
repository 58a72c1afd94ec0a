import { uptime } from "node:os";

/** NTP makes corrections of this size in the ordinary way. */
const TOLERATED_MS = 2000;
const HOLD_MINUTES = 5;
const WATCH_INTERVAL_MS = 1000;

/** All in milliseconds. */
export interface TimeSources {
  wall(): number;
  /** This clock never jumps, but it may stop while the machine sleeps. */
  monotonic(): number;
  /** This clock never jumps, and keeps running while the machine sleeps. */
  sinceBoot(): number;
}

const SYSTEM: TimeSources = {
  wall: () => Date.now(),
  monotonic: () => performance.now(),
  sinceBoot: () => uptime() * 1000,
};

/**
 * The system's clock, without its brief jumps. When the system's clock jumps, this one goes on at its old pace, and
 * follows only if the jump has lasted some minutes. So a jump that comes back dates no event and fires no timer.
 */
export class SteadyClock {
  readonly #warn: (message: string) => void;
  readonly #sources: TimeSources;
  /** This clock's time minus the monotonic clock's. */
  #offsetMs: number;
  #sleptMs: number;
  /** A time on the monotonic clock. It is set only while a jump is being ignored. */
  #jumpedAt: number | undefined;
  #wasRight = true;

  constructor(warn: (message: string) => void, sources: TimeSources = SYSTEM) {
    this.#warn = warn;
    this.#sources = sources;
    this.#offsetMs = sources.wall() - sources.monotonic();
    this.#sleptMs = sources.sinceBoot() - sources.monotonic();
  }

  readonly now = (): number => {
    const wall = this.#sources.wall();
    const monotonic = this.#sources.monotonic();
    const jumpMs = wall - monotonic - this.#offsetMs;
    if (Math.abs(jumpMs) > TOLERATED_MS) {
      if (!this.#believes(jumpMs, monotonic)) return Math.floor(monotonic + this.#offsetMs);
    } else if (this.#jumpedAt !== undefined) {
      this.#warn("The system clock has come back.");
    }
    this.#jumpedAt = undefined;
    this.#offsetMs = wall - monotonic;
    return wall;
  };

  /**
   * `isRight` compares this clock with another. While it gives false, a jump of the system's clock counts as a
   * correction and is followed at once.
   */
  watch(isRight: () => boolean): void {
    setInterval(() => {
      this.now();
      if (this.#jumpedAt === undefined) this.#wasRight = isRight();
    }, WATCH_INTERVAL_MS).unref();
  }

  #believes(jumpMs: number, monotonic: number): boolean {
    const jump = `${Math.round(Math.abs(jumpMs) / 1000)} s ${jumpMs > 0 ? "forward" : "back"}`;
    if (this.#jumpedAt === undefined) {
      const sleptBefore = this.#sleptMs;
      this.#sleptMs = this.#sources.sinceBoot() - monotonic;
      if (Math.abs(this.#sleptMs - sleptBefore - jumpMs) <= TOLERATED_MS) return true;
      this.#jumpedAt = monotonic;
      if (this.#wasRight) {
        this.#warn(
          `The system clock has jumped ${jump}. The server ignores that for ${HOLD_MINUTES} minutes, in case it comes back. ` +
            "If the new time is right, a restart takes it at once.",
        );
      }
    }
    if (this.#wasRight && monotonic - this.#jumpedAt < HOLD_MINUTES * 60_000) return false;
    this.#warn(`The server has followed the system clock ${jump}.`);
    return true;
  }
}
