import type { Json } from "../json.ts";
import type { NameBits } from "../name-bits.ts";
import type { Aggregate } from "./aggregate.ts";

type Counts = [bit: NameBits, events: number][];

/** Counts events by their name's bit. */
export const imports: Aggregate<Counts> = {
  lift: (bit) => [[bit as NameBits, 1]],
  merge(parts) {
    const counts = new Map<NameBits, number>();
    for (const part of parts)
      for (const [bit, events] of part) counts.set(bit, (counts.get(bit) ?? 0) + events);
    return [...counts];
  },
  result: (counts) => counts,
};

export function countAmong(result: Json, names: NameBits): number {
  return (result as Counts).reduce((total, [bit, events]) => total + (bit & names ? events : 0), 0);
}
