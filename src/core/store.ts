/**
 * Sorted rows in partitions: what an embedded key-value engine, Cassandra and Bigtable all are.
 * Keys and values are well-formed text, and keys sort by their UTF-8 bytes. A partition's name is
 * printable ASCII. Every method rejects with `StoreUnavailable` when the engine cannot do the work.
 */
export interface Store {
  /** Set if other servers can use the store too. Otherwise each write is atomic, and they land in order. */
  readonly sharing?: Sharing | undefined;
  /** Resolves once every mutation would survive a power cut. After a rejection any may stand, or land later. */
  write(mutations: Mutation[]): Promise<void>;
  get(keys: RowKey[]): Promise<(string | undefined)[]>;
  /** The rows of each scan, which sees every write that had resolved when it began. */
  scan(scans: Scan[]): Promise<Row[][]>;
  deleteRange(range: Range): Promise<void>;
  /** Durably sets the row if it holds `expected`. Undefined is no row. Change such a row in no other way. */
  compareAndSet(key: RowKey, expected: string | undefined, value: string | undefined): Promise<boolean>;
  /** Every row of a table, in pages. A partition's rows come together and in order, except in `seen`. */
  walk(table: Table): AsyncIterable<PartitionRow[]>;
  /**
   * Takes all that has been deleted or overwritten off the disk, by rewriting the whole store. Resolves to the
   * store's size in bytes. Other stores do this on their own schedule.
   */
  scrub?(): Promise<number>;
  close(): Promise<void>;
}

export interface Sharing {
  /** The store's own clock, by which servers compare theirs. */
  now(): Promise<number>;
  /** Servers are sure to see each other's writes only if this is the same for all. */
  place: string;
  usage: Usage;
}

/** What has gone over the network. Bytes are those of keys and values. */
export type Usage = Record<"requests" | "rowsRead" | "bytesRead" | "rowsWritten" | "bytesWritten", number>;

export function noUsage(): Usage {
  return { requests: 0, rowsRead: 0, bytesRead: 0, rowsWritten: 0, bytesWritten: 0 };
}

/** The largest value that a shared store takes. */
export const MAX_SHARED_VALUE_BYTES = 8 * 2 ** 20;

/**
 * Some partitions grow for ever, so a store may have to split them, and their users keep to these rules:
 * - Keys of `events`, `nodes` and `work` are ASCII, and begin with the time of writing, as stamps do.
 *   Those of `timers`, `failures`, `erasures` and `audit` begin with any time, of `changes` with a count, and of `members` with a hash.
 * - A row of `events` is rewritten only with `isRewrite`.
 * - Rows of `seen` are not scanned, or deleted by range.
 */
export const TABLES = [
  ...["events", "links", "rollups", "nodes", "seen", "work", "rejected", "meta"],
  ...["published", "members", "timers", "changes", "firings", "deliveries", "failures", "erasures", "audit"],
] as const;
export type Table = (typeof TABLES)[number];

/**
 * The tables in the order of a backup. Events come before links, so a backup has the links of every event in it.
 * For the same reason firings come before their deliveries. Erasures come last, so that they cover all the rest.
 */
export const BACKED_UP = [
  "events",
  "links",
  "firings",
  "deliveries",
  "audit",
  "members",
  "erasures",
] as const satisfies Table[];

export interface RowKey {
  table: Table;
  partition: string;
  key: string;
}

export interface Mutation extends RowKey {
  /** Undefined deletes the row. */
  value: string | undefined;
  /** A shared store forgets the row after this long. Give it with every write of that row, or with none. */
  ttlSeconds?: number;
  /** On a shared store, the highest stands, in whatever order they land. It too goes with every write or none. */
  version?: number;
  /** The row is there already. */
  isRewrite?: boolean;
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

/** All the rows of a range, a page at a time. */
export async function* scanPages(store: Store, range: Range, pageRows: number): AsyncGenerator<Row[]> {
  for (let { after } = range; ; ) {
    const rows = await scanOne(store, { ...range, after, limit: pageRows });
    yield rows;
    after = rows[pageRows - 1]?.key;
    if (after === undefined) return;
  }
}

/** All the rows of a range that is known to be small. */
export async function scanAll(store: Store, range: Range): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const page of scanPages(store, range, 1000)) rows.push(...page);
  return rows;
}
