import type { Definitions, Figures } from "../../core/config/definitions.ts";
import { timeOf } from "../../core/order.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Rollup } from "../rollup/rollup.ts";
import { Fold } from "./fold.ts";

export interface ProfileFigures extends Figures {
  eventCount: number;
  firstSeen: string;
  lastSeen: string;
}

/** Everything that a profile's events add up to, gathered one anchor at a time. */
export class FigureReader {
  readonly #definitions: Definitions;
  readonly #now: number;
  readonly #at: number | undefined;
  readonly #folds: Fold[];
  #eventCount = 0;
  #firstSeen = Number.POSITIVE_INFINITY;
  #lastSeen = 0;

  /** With `at`, that instant is now and later events are left out. Rollups cannot tell which those are. */
  constructor(definitions: Definitions, now: number, at: number | undefined) {
    this.#definitions = definitions;
    this.#now = at ?? now;
    this.#at = at;
    this.#folds = definitions.measures.map((measure) => new Fold(measure, this.#now));
  }

  /** Resolves to the length of the tail that a rollup could have saved reading. */
  async addAnchor(rollup: Rollup): Promise<number> {
    const isCurrent = this.#at === undefined;
    const parts = this.#folds.map((fold) => {
      const part = isCurrent ? rollup.partFor(fold.measure, this.#now) : undefined;
      if (part) fold.addPart(rollup, part);
      return part;
    });
    const countedThrough = isCurrent ? rollup.head.through : "";
    for (const [first, last, , , events] of isCurrent ? rollup.head.timeline : []) {
      this.#see(events, timeOf(first), timeOf(last));
    }

    let tailSize = 0;
    for await (const { entries, size } of rollup.tail(parts)) {
      tailSize += size;
      for (const { event, order, stamp } of entries) {
        if (this.#at !== undefined && event.time > this.#at) continue;
        if (stamp > countedThrough) this.#see(1, event.time, event.time);
        this.#folds.forEach((fold, index) => {
          const match = stamp > (parts[index]?.through ?? "") ? fold.measure.match(event, order) : undefined;
          if (match) fold.addMatch(match);
        });
      }
    }
    return isCurrent ? tailSize : 0;
  }

  /** Undefined if there were no events. */
  async result(): Promise<ProfileFigures | undefined> {
    if (this.#eventCount === 0) return undefined;
    const results = this.#folds.map(async (fold) => [fold.measure.hash, await fold.result()] as const);
    return {
      ...this.#definitions.evaluate(new Map(await Promise.all(results))),
      eventCount: this.#eventCount,
      firstSeen: isoTime(this.#firstSeen),
      lastSeen: isoTime(this.#lastSeen),
    };
  }

  #see(events: number, first: number, last: number): void {
    this.#eventCount += events;
    this.#firstSeen = Math.min(this.#firstSeen, first);
    this.#lastSeen = Math.max(this.#lastSeen, last);
  }
}
