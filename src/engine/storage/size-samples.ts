import { type Range, type Store, scanAll } from "../../core/store.ts";

// The history of audience sizes. Each span is a ring of `meta` rows, in which a new sample replaces the oldest.

export interface SizeSample {
  time: number;
  sizes: { name: string; size: number }[];
}

type StoredSample = [time: number, sizes: [audience: string, size: number][]];

function ringOf(span: string): Range {
  return { table: "meta", partition: `sizes ${span}` };
}

/** The samples come in no particular order. */
export async function readSizeSamples(store: Store, span: string): Promise<SizeSample[]> {
  return (await scanAll(store, ringOf(span))).map(({ value }) => {
    const [time, sizes]: StoredSample = JSON.parse(value);
    return { time, sizes: sizes.map(([name, size]) => ({ name, size })) };
  });
}

export function writeSizeSample(
  store: Store,
  span: string,
  slot: number,
  { time, sizes }: SizeSample,
): Promise<void> {
  const stored: StoredSample = [time, sizes.map(({ name, size }) => [name, size])];
  return store.write([{ ...ringOf(span), key: String(slot), value: JSON.stringify(stored) }]);
}
