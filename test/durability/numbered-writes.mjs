/** A checkpoint is nearly always under way, and takes many batches. */
export const SIZES = {
  logBytes: 4000,
  batchPartitions: 2,
  batchRows: 4,
  headCharacters: 100,
  pageCharacters: 200,
  listedPages: 3,
};

export const COUNTER = { table: "meta", partition: "test", key: "writes" };

const keyOf = (number) => String(number).padStart(6, "0");

/** Each write adds, overwrites and deletes rows, in tables with pages and without, and counts itself. */
export function writeNumbered(number) {
  const event = (at, value) => ({ table: "events", partition: `p${at % 5}`, key: keyOf(at), value });
  const mixed = keyOf((number * 37) % 101);
  return [
    event(number, `event ${number} é`),
    event(Math.floor(number / 2), number % 3 === 0 ? undefined : `rewritten by ${number}`),
    {
      table: "links",
      partition: `p${number % 3}`,
      key: mixed,
      value: number % 4 ? `link ${number}` : undefined,
    },
    { table: "timers", partition: "0", key: mixed, value: number % 7 ? `timer ${number}` : undefined },
    { ...COUNTER, value: String(number + 1) },
  ];
}
