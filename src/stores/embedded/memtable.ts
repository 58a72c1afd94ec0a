import type { Mutation, Range, RowKey, Scan, Table } from "../../core/store.ts";
import { compareKeys, type Entry, entryAt, indexAfter, merged } from "./entries.ts";

/** The changes of one commit log, in memory. It keeps the last change to each row, and deletions too. */
export class Memtable {
  /** For each table, and each partition in it, the changes in the order of their keys. */
  readonly tables = new Map<Table, Map<string, Entry[]>>();
  entryCount = 0;

  apply({ table, partition, key, value }: Mutation): void {
    let partitions = this.tables.get(table);
    if (!partitions) {
      partitions = new Map();
      this.tables.set(table, partitions);
    }
    const entry = { key, value };
    const entries = partitions.get(partition);
    if (!entries) partitions.set(partition, [entry]);
    else if (compareKeys(key, (entries[entries.length - 1] as Entry).key) > 0) entries.push(entry);
    else {
      const index = indexAfter(entries, key);
      if (entries[index - 1]?.key === key) {
        entries[index - 1] = entry;
        return;
      }
      entries.splice(index, 0, entry);
    }
    this.entryCount++;
  }

  entriesOf({ table, partition }: Range): Entry[] | undefined {
    return this.tables.get(table)?.get(partition);
  }
}

/** The last change to a row, if it has one. The memtables are given newest first. */
export function latestChange(memtables: Memtable[], row: RowKey): Entry | undefined {
  for (const memtable of memtables) {
    const entries = memtable.entriesOf(row);
    const entry = entries && entryAt(entries, row.key);
    if (entry) return entry;
  }
  return undefined;
}

export interface ScanChanges {
  changes: Entry[];
  /** How many stored rows the scan must read: its limit, and one more for each row that the changes may delete. */
  storedLimit: number;
}

/** The changes that bear on the first `limit` rows of a scan. The memtables are given newest first. */
export function changesFor(memtables: Memtable[], scan: Scan): ScanChanges {
  const { after, before } = scan;
  let changes: Entry[] = [];
  let limit = scan.limit;
  for (const memtable of memtables) {
    const entries = memtable.entriesOf(scan);
    if (!entries) continue;
    const start = after === undefined ? 0 : indexAfter(entries, after);
    let end = start;
    for (; end < entries.length && end - start < limit; end++) {
      const { key, value } = entries[end] as Entry;
      if (before !== undefined && compareKeys(before, key) <= 0) break;
      if (value === undefined) limit++;
    }
    changes = merged(entries.slice(start, end), changes);
  }
  return { changes, storedLimit: limit };
}
