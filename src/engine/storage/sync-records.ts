import type { Json } from "../../core/json.ts";
import {
  type Mutation,
  type PartitionRow,
  type Range,
  type RowKey,
  type Store,
  scanOne,
} from "../../core/store.ts";
import type { SyncTransaction } from "./sync-states.ts";

// A sync's lists. Each is a partition of the `members` table, which only the sync's own steps write.
//
//   holders    a profile id: the hash of the record that the profile gives
//   records    a record's hash: its `SyncRecord`
//   sharers    a record's hash and a profile id, for each of the record's holders but its witness
//   refused    a record's hash, while the other side refuses it
//   restored   a record's hash: what a backup knew of it, until the sync has taken that in

export const SYNC_LISTS = ["holders", "records", "sharers", "refused", "restored"] as const;
export type SyncList = (typeof SYNC_LISTS)[number];

const PARTITION = /^sync (\S+) (records|restored)$/;

export interface SyncRecord {
  /** How many profiles give it. With none, it has to be removed. */
  holders: number;
  /** One of them, from whose profile the record is read just before it is sent. */
  witness?: string | undefined;
  /** The last profile that gave it up. */
  former?: string | undefined;
  /** It is stored from just before the first attempt, since the removal will need it. */
  value?: Json | undefined;
  /** Whether the other side may hold it, and whether it has confirmed that it does. */
  mayBeThere?: boolean | undefined;
  isSent?: boolean | undefined;
  /** The records that it replaces. They are removed before it is added. */
  replaces?: string[] | undefined;
  /** Which queue it is in: the ready one, or the waiting one until this time. */
  due?: "now" | number | undefined;
  /** After a request that failed, it goes in a smaller one. */
  batch?: number | undefined;
  /** How many times it has been sent alone and been answered with a 500. */
  serverErrors?: number | undefined;
  refusal?: { error: string; count: number } | undefined;
}

export function listRow(syncKey: string, list: SyncList, key: string): RowKey {
  return { ...listOf(syncKey, list), key };
}

export async function readRecords(
  source: Store | SyncTransaction,
  syncKey: string,
  hashes: string[],
  list: "records" | "restored" = "records",
): Promise<(SyncRecord | undefined)[]> {
  const values = await source.get(hashes.map((hash) => listRow(syncKey, list, hash)));
  return values.map((value) => (value === undefined ? undefined : JSON.parse(value)));
}

export function writeRecord(
  transaction: SyncTransaction,
  syncKey: string,
  hash: string,
  record: SyncRecord | undefined,
): void {
  transaction.set(listRow(syncKey, "records", hash), record && JSON.stringify(record));
}

export function readHeldRecords(
  transaction: SyncTransaction,
  syncKey: string,
  ids: string[],
): Promise<(string | undefined)[]> {
  return transaction.get(ids.map((id) => listRow(syncKey, "holders", id)));
}

/** The keys of a list's next rows. */
export async function readListKeys(
  store: Store,
  syncKey: string,
  list: SyncList,
  after: string | undefined,
  limit: number,
): Promise<string[]> {
  return (await scanOne(store, { ...listOf(syncKey, list), after, limit })).map(({ key }) => key);
}

/** One of the record's holders, for when its witness has gone. */
export async function readSharer(store: Store, syncKey: string, hash: string): Promise<string | undefined> {
  const [row] = await scanOne(store, {
    ...listOf(syncKey, "sharers"),
    after: hash,
    before: `${hash}~`,
    limit: 1,
  });
  return row?.key.slice(hash.length);
}

/** The records that another system may hold, as a backup has them. Nothing else could tell a sync to remove them. */
export async function* backUpSyncRecords(store: Store): AsyncGenerator<PartitionRow[]> {
  for await (const rows of store.walk("members")) {
    yield rows.flatMap(({ partition, key, value: stored }) => {
      const syncKey = PARTITION.exec(partition)?.[1];
      const { mayBeThere, value, witness, former }: Partial<SyncRecord> = syncKey ? JSON.parse(stored) : {};
      if (!syncKey || !mayBeThere) return [];
      const record: SyncRecord = { holders: 0, mayBeThere, value, former: witness ?? former };
      return [{ partition: listOf(syncKey, "restored").partition, key, value: JSON.stringify(record) }];
    });
  }
}

/** The mutations that store a backup's rows of `members`, by their sync's key. */
export function restoredSyncRecords(rows: PartitionRow[]): { syncKey: string; row: Mutation }[] {
  return rows.flatMap(({ partition, key, value }) => {
    const syncKey = PARTITION.exec(partition)?.[1];
    return syncKey ? [{ syncKey, row: { ...listRow(syncKey, "restored", key), value, version: 1 } }] : [];
  });
}

function listOf(syncKey: string, list: SyncList): Range {
  return { table: "members", partition: `sync ${syncKey} ${list}` };
}
