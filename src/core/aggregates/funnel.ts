import { joined } from "../../util/groups.ts";
import { compareText } from "../json.ts";
import { type SortKey, timeOf } from "../sort-key.ts";
import type { Aggregate } from "./aggregate.ts";

type Attempt = [order: SortKey, steps: number[]];

/** An input is the ascending list of the steps that its event matches. */
export function funnel(withinMs: number): Aggregate<Attempt[]> {
  return {
    lift: (steps, order) => [[order, steps as number[]]],
    merge: joined,
    result(attempts) {
      // Of all the runs that have reached a step, the one that began last has the most time left.
      const latestStart: number[] = [];
      for (const [order, steps] of attempts.toSorted(([a], [b]) => compareText(a, b))) {
        const time = timeOf(order);
        // Last step first, so that one event cannot do two steps of a run.
        for (const step of steps.toReversed()) {
          const start = step === 0 ? time : latestStart[step - 1];
          if (start !== undefined && time - start <= withinMs) latestStart[step] = start;
        }
      }
      return latestStart.length;
    },
  };
}
