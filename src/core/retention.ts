import { ALL_TIME, NEVER, type Window } from "./window.ts";

export const DAY_MS = 86_400_000;

/** How long events count. They expire a whole UTC day at a time. */
export class Retention {
  /** Undefined keeps them for ever. */
  readonly lengthMs: number | undefined;

  constructor(lengthMs: number | undefined) {
    this.lengthMs = lengthMs;
  }

  /** The earliest time that still counts. */
  keptFrom(now: number): number {
    return this.lengthMs === undefined ? 0 : Math.max(dayOf(now - this.lengthMs), 0);
  }

  expiryOf(time: number): number {
    return this.lengthMs === undefined ? NEVER : dayOf(time) + DAY_MS + this.lengthMs;
  }

  /**
   * Narrows a window to the days that have not expired. `changesAt` ignores expiry, for which each profile has its
   * own timer.
   */
  limit(window: Window | undefined): Window | undefined {
    if (this.lengthMs === undefined) return window;
    return {
      at: (now) => {
        const { from, until } = window?.at(now) ?? ALL_TIME;
        return { from: Math.max(from, this.keptFrom(now)), until };
      },
      changesAt: (now, earliest) => window?.changesAt(now, earliest) ?? NEVER,
    };
  }
}

function dayOf(time: number): number {
  return Math.floor(time / DAY_MS) * DAY_MS;
}
