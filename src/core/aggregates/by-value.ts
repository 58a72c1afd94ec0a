import { type Json, valueKey } from "../json.ts";
import type { SortKey } from "../sort-key.ts";

export type Line<Amount> = [value: Json, amount: Amount, latest: SortKey];

/** Adds up the lines that have the same value. Of equal values such as 42 and "42", the latest spelling is kept. */
export function mergeByValue<Amount>(
  parts: Line<Amount>[][],
  add: (amounts: Amount[]) => Amount,
): Line<Amount>[] {
  const byValue = new Map<string, Line<Amount>>();
  for (const part of parts) {
    for (const line of part) {
      const key = valueKey(line[0]);
      const known = byValue.get(key);
      const [value, , latest] = known && known[2] > line[2] ? known : line;
      byValue.set(key, known ? [value, add([known[1], line[1]]), latest] : line);
    }
  }
  return [...byValue.values()];
}
