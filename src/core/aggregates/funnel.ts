import { joined } from "../../util/groups.ts";
import { compareText } from "../json.ts";
import { type SortKey, timeOf } from "../sort-key.ts";
import type { Aggregate, Running } from "./aggregate.ts";

type Attempt = [order: SortKey, steps: number[]];

/** An input is the ascending list of the steps that its event matches. */
export function funnel(withinMs: number): Aggregate<Attempt[]> {
  return {
    lift: (steps, order) => [[order, steps as number[]]],
    merge: joined,
    result: (attempts) => new Progress(withinMs, attempts).result(),
    running: (attempts) => new Progress(withinMs, attempts),
  };
}

/** How far the attempts have got. They must be added in order. */
class Progress implements Running<Attempt[]> {
  readonly #withinMs: number;
  /** Of all the runs that have reached a step, the one that began last has the most time left. */
  readonly #latestStart: number[] = [];
  #latest: SortKey = "";

  constructor(withinMs: number, attempts: Attempt[]) {
    this.#withinMs = withinMs;
    this.add(attempts);
  }

  add(attempts: Attempt[]): boolean {
    for (const [order, steps] of attempts.toSorted(([a], [b]) => compareText(a, b))) {
      if (order < this.#latest) return false;
      this.#latest = order;
      const time = timeOf(order);
      // Last step first, so that one event cannot do two steps of a run.
      for (const step of steps.toReversed()) {
        const start = step === 0 ? time : this.#latestStart[step - 1];
        if (start !== undefined && time - start <= this.#withinMs) this.#latestStart[step] = start;
      }
    }
    return true;
  }

  result(): number {
    return this.#latestStart.length;
  }
}
