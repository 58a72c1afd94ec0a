import { getOne, type RowKey, type Store } from "../../core/store.ts";

// One `meta` row for each set of definitions that the store has been used with.

/** A hash of what each audience means, and of what the identity rules mean, by name. */
export type Meanings = Map<string, string>;

const LATEST_ROW: RowKey = { table: "meta", partition: "installation", key: "generation" };

function rowOf(generation: string): RowKey {
  return { table: "meta", partition: "generations", key: generation };
}

/** A generation's name is a hash of its meanings, so a row that is there already needs no change. */
export async function recordGeneration(store: Store, generation: string, meanings: Meanings): Promise<void> {
  const row = rowOf(generation);
  if ((await getOne(store, row)) === undefined)
    await store.write([{ ...row, value: JSON.stringify([...meanings]) }]);
}

export async function readGeneration(store: Store, generation: string): Promise<Meanings> {
  return new Map(JSON.parse((await getOne(store, rowOf(generation))) ?? "[]"));
}

/** Records that a generation is in force, unless it already was. Resolves to the time at which it came into force. */
export async function putInForce(store: Store, generation: string, now: number): Promise<number> {
  const latest: { generation?: string; since: number } = JSON.parse(
    (await getOne(store, LATEST_ROW)) ?? "{}",
  );
  if (latest.generation === generation) return latest.since;
  await store.write([{ ...LATEST_ROW, value: JSON.stringify({ generation, since: now }) }]);
  return now;
}
