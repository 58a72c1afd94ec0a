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

export function countAmong(result: Json, names: NameBits): number {
  return (result as Line[]).reduce((total, [bit, events]) => total + (bit & names ? events : 0), 0);
}

/** 0 if there is none. */
export function latestArrival(result: Json): number {
  return Math.max(0, ...(result as Line[]).map(([, , arrival]) => arrival));
}
