import { UUID } from "../../core/identity/identifier.ts";
import { getOne, type RowKey, type Store, scanAll } from "../../core/store.ts";

// The rows of the `firings` table that count towards caps. A profile id has a partition with one row for each capped
// action or policy, which lists its latest firings, and one for each holdout, which holds the person's arm.
// These rows change only by compare-and-set.

export interface CountedFiring {
  id: string;
  time: number;
}

/** One row, as it was read. */
export interface CapRow {
  firings: CountedFiring[];
  /** Resolves to false if the row has changed since it was read. */
  replace(firings: CountedFiring[]): Promise<boolean>;
}

function rowOf(profileKey: string, actionKey: string): RowKey {
  return { table: "firings", partition: profileKey, key: actionKey };
}

/** Reads an action's row for each of these keys. */
export async function readCapRows(store: Store, keys: string[], actionKey: string): Promise<CapRow[]> {
  const rows = keys.map((key) => rowOf(key, actionKey));
  const values = await store.get(rows);
  return rows.map((row, index) => ({
    firings: decode(values[index]),
    replace: (firings) => store.compareAndSet(row, values[index], encode(firings)),
  }));
}

/** Makes the firings that are recorded for one key count for another key too. */
export async function copyCaps(store: Store, fromKey: string, toKey: string): Promise<void> {
  for (const { key, value } of await scanAll(store, { table: "firings", partition: fromKey })) {
    await update(store, rowOf(toKey, key), (own) => [
      ...new Map([...decode(value), ...own].map((firing) => [firing.id, firing])).values(),
    ]);
  }
}

/** Gives every firing that is dated in the future the time `now`. */
export async function backdateCaps(store: Store, now: number): Promise<void> {
  for await (const rows of store.walk("firings")) {
    for (const { partition, key, value } of rows) {
      if (!UUID.test(partition) || decode(value).every(({ time }) => time <= now)) continue;
      await update(store, rowOf(partition, key), (own) =>
        own.map(({ id, time }) => ({ id, time: Math.min(time, now) })),
      );
    }
  }
}

/** Removes a key's firings from before a time, for all actions. */
export async function forgetCaps(store: Store, profileKey: string, before: number): Promise<void> {
  for (const { key, value } of await scanAll(store, { table: "firings", partition: profileKey })) {
    const later = decode(value).filter(({ time }) => time >= before);
    await store.compareAndSet(rowOf(profileKey, key), value, later.length > 0 ? encode(later) : undefined);
  }
}

async function update(
  store: Store,
  row: RowKey,
  change: (firings: CountedFiring[]) => CountedFiring[],
): Promise<void> {
  for (;;) {
    const stored = await getOne(store, row);
    if (await store.compareAndSet(row, stored, encode(change(decode(stored))))) return;
  }
}

function decode(value: string | undefined): CountedFiring[] {
  return (JSON.parse(value ?? "[]") as [string, number][]).map(([id, time]) => ({ id, time }));
}

function encode(firings: CountedFiring[]): string {
  return JSON.stringify(firings.map(({ id, time }) => [id, time]));
}
