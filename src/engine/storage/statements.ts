import type { Statement } from "../../core/consent/statements.ts";
import { getOne, type PartitionRow, type RowKey, type Store } from "../../core/store.ts";

// The consent statements of one identifier that no stored event holds. They are one row of the identifier's partition
// in `links`, so that a profile's read gets them with no further request. The row changes only by compare-and-set.

/** It sorts before every other row of the partition. */
export const STATEMENTS_KEY = "!";

export function decodeStatements(value: string): Statement[] {
  return JSON.parse(value);
}

/** Stores what `change` makes of the key's statements. It is called again if another writer comes first. */
export async function changeStatements(
  store: Store,
  key: string,
  change: (statements: Statement[]) => Statement[],
): Promise<void> {
  const row: RowKey = { table: "links", partition: key, key: STATEMENTS_KEY };
  for (;;) {
    const stored = await getOne(store, row);
    const next = change(decodeStatements(stored ?? "[]"));
    const value = next.length > 0 ? JSON.stringify(next) : undefined;
    if (value === stored || (await store.compareAndSet(row, stored, value))) return;
  }
}

/** Those of a backup's rows of `links` that hold statements. */
export function statementsAmong(rows: PartitionRow[]): { key: string; statements: Statement[] }[] {
  return rows
    .filter(({ key }) => key === STATEMENTS_KEY)
    .map(({ partition, value }) => ({ key: partition, statements: decodeStatements(value) }));
}
