/**
 * Sorted rows in partitions: what an embedded key-value engine, Cassandra and Bigtable all are.
 * Keys and values are well-formed text, and keys sort by their UTF-8 bytes. A partition's name is
 * printable ASCII. Every method rejects with `StoreUnavailable` when the engine cannot do the work.
 */
export interface Store {
  /** Resolves once every mutation would survive a power cut. After a rejection, any of them may stand. */
  write(mutations: Mutation[]): Promise<void>;
  get(keys: RowKey[]): Promise<(string | undefined)[]>;
  /** The rows of each scan, which sees every write that had resolved when it began. */
  scan(scans: Scan[]): Promise<Row[][]>;
  deleteRange(range: Range): Promise<void>;
  /** Durably sets the row if it holds `expected` (undefined: if it is absent). Never `write` such a row. */
  compareAndSet(key: RowKey, expected: string | undefined, value: string): Promise<boolean>;
  /** Every row of a table, in pages. A partition's rows come together and in order. */
  walk(table: Table): AsyncIterable<PartitionRow[]>;
  close(): Promise<void>;
}

export type Table = "events" | "links" | "rollups" | "nodes" | "seen" | "work" | "rejected" | "meta";

export interface RowKey {
  table: Table;
  partition: string;
  key: string;
}

export interface Mutation extends RowKey {
  /** Undefined deletes the row. */
  value: string | undefined;
}

export interface Range {
  table: Table;
  partition: string;
  /** Both bounds are exclusive. */
  after?: string | undefined;
  before?: string | undefined;
}

export interface Scan extends Range {
  limit: number;
  reverse?: boolean;
}

export interface Row {
  key: string;
  value: string;
}

export interface PartitionRow extends Row {
  partition: string;
}

export class StoreUnavailable extends Error {}

export async function getOne(store: Store, key: RowKey): Promise<string | undefined> {
  return (await store.get([key]))[0];
}

export async function scanOne(store: Store, scan: Scan): Promise<Row[]> {
  return (await store.scan([scan]))[0] ?? [];
}
