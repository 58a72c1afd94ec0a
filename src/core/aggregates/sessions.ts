import { joined } from "../../util/groups.ts";
import { timeOf } from "../sort-key.ts";
import type { Aggregate } from "./aggregate.ts";

type Session = [start: number, end: number];

/** Keeps the intervals, since an event from another device can bridge any two of them. */
export function sessions(gapMs: number): Aggregate<Session[]> {
  return {
    lift(_value, order) {
      const time = timeOf(order);
      return [[time, time]];
    },
    merge(parts) {
      const merged: Session[] = [];
      for (const [start, end] of joined(parts).sort((a, b) => a[0] - b[0])) {
        const open = merged.at(-1);
        if (open && start - open[1] <= gapMs) open[1] = Math.max(open[1], end);
        else merged.push([start, end]);
      }
      return merged;
    },
    result: (merged) => merged.length,
  };
}
