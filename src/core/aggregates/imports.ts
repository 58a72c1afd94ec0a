import type { Json } from "../json.ts";
import type { NameBits } from "../name-bits.ts";
import type { Aggregate } from "./aggregate.ts";

type Line = [bit: NameBits, events: number, latestArrival: number];

/** Counts events by their name's bit. An input is `[bit, arrival]`. */
export const imports: Aggregate<Line[]> = {
  lift(input) {
    const [bit, arrival] = input as [NameBits, number];
    return [[bit, 1, arrival]];
  },
  merge(parts) {
    const byBit = new Map<NameBits, Line>();
    for (const part of parts) {
      for (const [bit, events, arrival] of part) {
        const [, known = 0, latest = 0] = byBit.get(bit) ?? [];
        byBit.set(bit, [bit, known + events, Math.max(latest, arrival)]);
      }
    }
    return [...byBit.values()];
  },
  result: (lines) => lines,
};

/** How many events there are of each name's bit. */
export type NameCounts = [bit: NameBits, events: number][];

export function countsAmong(result: Json, names: NameBits): NameCounts {
  const lines = (result as Line[]).filter(([bit]) => bit & names);
  return lines.map(([bit, events]): NameCounts[number] => [bit, events]).sort(([a], [b]) => a - b);
}

/** When the latest imported event arrived, or 0 if there is none. */
export function latestArrival(result: Json): number {
  return Math.max(0, ...(result as Line[]).map(([, , arrival]) => arrival));
}
