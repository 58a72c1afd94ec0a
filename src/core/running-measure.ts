import type { Running } from "./aggregates/aggregate.ts";
import type { Event } from "./event.ts";
import type { Json } from "./json.ts";
import type { Measure, Measured } from "./measure.ts";
import type { SortKey } from "./sort-key.ts";
import { NEVER } from "./window.ts";

/** A shorter summary is quick to merge, and takes less memory than its running form. */
const MIN_RUNNING_ITEMS = 8;

/** One measure's result for one profile, to which new events are added in place. It holds until `changesAt`. */
export class RunningMeasure implements Measured {
  readonly measure: Measure;
  changesAt: number;
  /** It is undefined once the aggregate's own running form has taken over. */
  summary: unknown;
  #running: Running | undefined;
  #value: Json | undefined;
  /** With `since`, only the events after this one count. */
  #startsAfter: SortKey;

  constructor(measure: Measure, { value, summary, changesAt }: Measured, startsAfter: SortKey) {
    this.measure = measure;
    this.changesAt = changesAt;
    this.summary = summary;
    this.#value = value;
    this.#startsAfter = startsAfter;
  }

  get value(): Json {
    this.#value ??= this.#running ? this.#running.result() : this.measure.aggregate.result(this.summary);
    return this.#value;
  }

  /**
   * Returns false if the result now has to be worked out from the stored events. `lastSeen` is the time of the latest
   * event that has been counted so far.
   */
  add(event: Event, order: SortKey, now: number, lastSeen: number): boolean {
    const { aggregate, window, since } = this.measure;
    if (since && order > this.#startsAfter && since.match(event, order)) {
      if (event.time <= lastSeen) return false;
      this.#startsAfter = order;
      this.summary = aggregate.merge([]);
      this.#running = this.#value = undefined;
      this.changesAt = NEVER;
    }
    const match = this.measure.match(event, order);
    if (!match) return true;
    // Only the store knows whether another event has the same `once_per` value.
    if (match.claim !== undefined) return false;
    if (order <= this.#startsAfter) return true;
    if (window) {
      const { from, until } = window.at(now);
      if (event.time < from) return true;
      this.changesAt = Math.min(this.changesAt, window.changesAt(now, event.time));
      if (event.time >= until) return true;
    }
    this.#value = undefined;
    const isSmall = Array.isArray(this.summary) && this.summary.length < MIN_RUNNING_ITEMS;
    if (!aggregate.running || isSmall) {
      this.summary = aggregate.merge([this.summary, match.summary]);
      return true;
    }
    this.#running ??= aggregate.running(this.summary);
    this.summary = undefined;
    return this.#running.add(match.summary);
  }
}
