import { toDouble } from "../decimal.ts";
import { compareText, type Json } from "../json.ts";
import type { Aggregate } from "./aggregate.ts";
import { type Line, mergeByValue } from "./by-value.ts";
import { sum } from "./sum.ts";

/** An input is `[by, of]`. Lines at or under 0 are kept, since another device's events can raise them. */
export function tally(limit: number): Aggregate<Line<string>[]> {
  return {
    lift(input, order) {
      const [key = null, value = null] = input as Json[];
      const amount = sum.lift(value, order);
      return key === null || amount === undefined ? undefined : [[key, amount, order]];
    },
    merge: (parts) => mergeByValue(parts, sum.merge),
    result: (lines) =>
      lines
        .map(([key, total, latest]) => ({ key, total: BigInt(total), latest }))
        .filter(({ total }) => total > 0n)
        .sort((a, b) => Number(b.total - a.total) || compareText(b.latest, a.latest))
        .slice(0, limit)
        .map(({ key, total }) => ({ key, total: toDouble(total) })),
  };
}
