import type { Store } from "../../src/core/store.ts";

/** From now on, lists the table of each scan and of each written row. */
export function watchTables(store: Store) {
  const used = { scans: [], writes: [] };
  const [scan, write] = [store.scan.bind(store), store.write.bind(store)];
  store.scan = (scans) => used.scans.push(...scans.map(({ table }) => table)) && scan(scans);
  store.write = (rows) => {
    used.writes.push(...rows.map(({ table }) => table));
    return write(rows);
  };
  return used;
}
