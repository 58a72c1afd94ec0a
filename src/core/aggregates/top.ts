import { compareText, type Json, valueKey } from "../json.ts";
import type { Order } from "../order.ts";
import type { Aggregate } from "./aggregate.ts";

type Frequency = [value: Json, times: number, latest: Order];

export function top(limit: number): Aggregate<Frequency[]> {
  return {
    lift: (value, order) => [[value, 1, order]],
    merge(parts) {
      const byValue = new Map<string, Frequency>();
      for (const part of parts) {
        for (const frequency of part) {
          const key = valueKey(frequency[0]);
          const known = byValue.get(key);
          byValue.set(key, known ? combine(known, frequency) : frequency);
        }
      }
      return [...byValue.values()];
    },
    result: (frequencies) =>
      frequencies
        .toSorted((a, b) => b[1] - a[1] || compareText(b[2], a[2]))
        .slice(0, limit)
        .map(([value]) => value),
  };
}

function combine(a: Frequency, b: Frequency): Frequency {
  const [value, , latest] = a[2] > b[2] ? a : b;
  return [value, a[1] + b[1], latest];
}
