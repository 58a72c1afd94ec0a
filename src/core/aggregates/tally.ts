import { toDouble } from "../decimal.ts";
import { compareText, type Json, valueKey } from "../json.ts";
import type { Order } from "../order.ts";
import type { Aggregate } from "./aggregate.ts";
import { sum } from "./sum.ts";

type Line = [key: Json, total: string, latest: Order];

/** An input is `[by, of]`. Lines at or under 0 are kept, since another device's events can raise them. */
export function tally(limit: number): Aggregate<Line[]> {
  return {
    lift(input, order) {
      const [key = null, value = null] = input as Json[];
      const amount = sum.lift(value, order);
      return key === null || amount === undefined ? undefined : [[key, amount, order]];
    },
    merge(parts) {
      const byKey = new Map<string, Line>();
      for (const line of parts.flat()) {
        const name = valueKey(line[0]);
        const known = byKey.get(name);
        byKey.set(name, known ? combine(known, line) : line);
      }
      return [...byKey.values()];
    },
    result: (lines) =>
      lines
        .map(([key, total, latest]) => ({ key, total: BigInt(total), latest }))
        .filter(({ total }) => total > 0n)
        .sort((a, b) => Number(b.total - a.total) || compareText(b.latest, a.latest))
        .slice(0, limit)
        .map(({ key, total }) => ({ key, total: toDouble(total) })),
  };
}

function combine(a: Line, b: Line): Line {
  const [key, , latest] = a[2] > b[2] ? a : b;
  return [key, sum.merge([a[1], b[1]]), latest];
}
