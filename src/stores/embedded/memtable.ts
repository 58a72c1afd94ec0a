import type { Range, RowKey, Scan, Table } from "../../core/store.ts";
import { type Entry, firstIndex, merged } from "./entries.ts";
import { PartitionIndex } from "./partition-index.ts";
import type { Records } from "./records.ts";

/** An index of one commit log's records. It finds the last change to each row, which may be a deletion. */
export class Memtable {
  readonly records: Records;
  readonly tables = new Map<Table, PartitionIndex>();
  rowCount = 0;

  constructor(records: Records) {
    this.records = records;
  }

  /** Lets reads see the next record. The mutations that it was made from save decoding their partitions' names. */
  acceptRecord(mutations?: RowKey[]): void {
    const { records } = this;
    records.accept().forEach((at, index) => {
      this.#add(at, mutations?.[index] ?? { table: records.tableAt(at), partition: records.partitionAt(at) });
    });
  }

  /** The position of the last change to a row, if it has one. */
  find({ table, partition, key }: RowKey): number | undefined {
    const positions = this.tables.get(table)?.get(partition);
    if (!positions) return undefined;
    const bytes = Buffer.from(key);
    const at = positions[this.#indexAfter(positions, bytes) - 1];
    return at !== undefined && this.records.compareWithKey(at, bytes) === 0 ? at : undefined;
  }

  /** The first changes in a range, as far as the one that makes `limit` rows. Deletions do not count. */
  scan({ table, partition, after, before }: Scan, limit: number): Entry[] {
    const entries: Entry[] = [];
    const positions = this.tables.get(table)?.get(partition);
    if (!positions) return entries;
    const end = before === undefined ? undefined : Buffer.from(before);
    let index = after === undefined ? 0 : this.#indexAfter(positions, Buffer.from(after));
    for (let rows = 0; index < positions.length && rows < limit; index++) {
      const at = positions[index] as number;
      if (end && this.records.compareWithKey(at, end) >= 0) break;
      const entry = this.records.entryAt(at);
      entries.push(entry);
      if (entry.value !== undefined) rows++;
    }
    return entries;
  }

  #add(at: number, { table, partition }: Range): void {
    const { records } = this;
    const partitions = this.#partitionsOf(table);
    const positions = partitions.get(partition);
    if (!positions) partitions.add(partition, [at]);
    else if (records.compare(positions[positions.length - 1] as number, at) < 0) positions.push(at);
    else {
      const index = firstIndex(positions, (other) => records.compare(other, at) >= 0);
      if (records.compare(positions[index] as number, at) === 0) {
        positions[index] = at;
        return;
      }
      positions.splice(index, 0, at);
    }
    this.rowCount++;
  }

  #partitionsOf(table: Table): PartitionIndex {
    let partitions = this.tables.get(table);
    if (!partitions) {
      partitions = new PartitionIndex();
      this.tables.set(table, partitions);
    }
    return partitions;
  }

  #indexAfter(positions: number[], key: Buffer): number {
    return firstIndex(positions, (at) => this.records.compareWithKey(at, key) > 0);
  }
}

export interface ScanChanges {
  changes: Entry[];
  /** How many stored rows the scan must read: its limit, and one more for each row that the changes may delete. */
  storedLimit: number;
}

/** The changes that bear on the first `limit` rows of a scan. The memtables are given newest first. */
export function changesFor(memtables: Memtable[], scan: Scan): ScanChanges {
  let changes: Entry[] = [];
  let limit = scan.limit;
  for (const memtable of memtables) {
    const entries = memtable.scan(scan, limit);
    for (const { value } of entries) if (value === undefined) limit++;
    changes = merged(entries, changes);
  }
  return { changes, storedLimit: limit };
}
