import { compareText } from "../json.ts";
import type { Aggregate } from "./aggregate.ts";
import { type Line, mergeByValue } from "./by-value.ts";
import { count } from "./count.ts";

export function top(limit: number): Aggregate<Line<number>[]> {
  return {
    lift: (value, order) => [[value, 1, order]],
    merge: (parts) => mergeByValue(parts, count.merge),
    result: (frequencies) =>
      frequencies
        .toSorted((a, b) => b[1] - a[1] || compareText(b[2], a[2]))
        .slice(0, limit)
        .map(([value]) => value),
  };
}
