import type { Json } from "../../core/json.ts";
import {
  getOne,
  type Mutation,
  type PartitionRow,
  type Range,
  type RowKey,
  type Store,
  scanAll,
} from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

// The rows of the `firings` table that record what each event fired, so that a duplicate gets the same answer. An event
// has a partition, named by its idempotency key, with up to three rows:
//
//   asked      the verdict for an event that came with a request for a decision (changed only by compare-and-set)
//   fired      the verdict that the background reached for any other event
//   handled    an empty row, which says that the background has made the event's deliveries
//
// A verdict's payloads are copied from a whole profile, whose keys may later split apart. An erasure of any of those
// keys must still find the verdict. So the verdict lists the keys, and each key has a "mention" of the event's anchor.

const MENTIONS = "/mentions";
const PARALLEL_WRITES = 16;

export interface Fired {
  name: string;
  payload: Json;
}

export interface Verdict {
  fired: Fired[];
  /** When the profile was read. */
  at: number;
  /** The keys whose events the payloads come from. A verdict of store format 3 did not record them. */
  keys: string[] | undefined;
}

export type VerdictKind = "asked" | "fired";

/** A verdict, as it was read. */
export interface StoredVerdict {
  verdict: Verdict;
  replace(verdict: Verdict): Promise<unknown>;
}

/** Says that a verdict of an event on `anchorKey` holds data from the events of `key`. */
export interface Mention {
  key: string;
  anchorKey: string;
}

/** It is the same for every copy of an event. */
export function idempotencyKeyOf(anchorKey: string, { fingerprint }: { fingerprint: string }): string {
  return `${anchorKey}/${fingerprint}`;
}

export function anchorKeyOf(idempotencyKey: string): string {
  return idempotencyKey.slice(0, idempotencyKey.indexOf("/"));
}

export function hasPayload(fired: Fired[]): boolean {
  return fired.some(({ payload }) => payload !== null);
}

export async function readVerdict(
  store: Store,
  idempotencyKey: string,
  kind: VerdictKind,
): Promise<Verdict | undefined> {
  const value = await getOne(store, rowOf(idempotencyKey, kind));
  return value === undefined ? undefined : decode(value);
}

/** Reads the verdicts of both kinds that these events have. */
export async function readVerdicts(store: Store, idempotencyKeys: string[]): Promise<StoredVerdict[]> {
  return (await existingRows(store, idempotencyKeys, ["asked", "fired"])).map(({ row, value }) => ({
    verdict: decode(value),
    replace: (verdict) => replace(store, row, value, JSON.stringify(verdict)),
  }));
}

/** Stores the verdict of a decision. Resolves to false if another server or request has stored one first. */
export async function offerVerdict(store: Store, idempotencyKey: string, verdict: Verdict): Promise<boolean> {
  const mentions = mentionRows(anchorKeyOf(idempotencyKey), verdict.keys);
  // A person's earlier decisions have written most of these rows, and reading them is quicker than a sync.
  const stored = mentions.length > 0 ? await store.get(mentions) : [];
  const missing = mentions.filter((_, index) => stored[index] === undefined);
  if (missing.length > 0) await store.write(missing);
  return store.compareAndSet(rowOf(idempotencyKey, "asked"), undefined, JSON.stringify(verdict));
}

/** Adds a verdict that the background has reached to a step. */
export function prepareVerdict(
  transaction: ShardTransaction,
  idempotencyKey: string,
  verdict: Verdict,
): void {
  for (const row of mentionRows(anchorKeyOf(idempotencyKey), verdict.keys)) transaction.prepare(row);
  transaction.prepare({ ...rowOf(idempotencyKey, "fired"), value: JSON.stringify(verdict) });
}

export async function areHandled(
  source: Store | ShardTransaction,
  idempotencyKeys: string[],
): Promise<boolean[]> {
  const values = await source.get(idempotencyKeys.map((each) => rowOf(each, "handled")));
  return values.map((value) => value !== undefined);
}

export function markHandled(transaction: ShardTransaction, idempotencyKey: string): void {
  transaction.set(rowOf(idempotencyKey, "handled"), "");
}

/** Deletes all that is recorded of what these events fired. */
export async function deleteVerdicts(store: Store, idempotencyKeys: string[]): Promise<void> {
  const found = await existingRows(store, idempotencyKeys, ["asked", "fired", "handled"]);
  await mapAtMost(found, PARALLEL_WRITES, ({ row, value }) => replace(store, row, value, undefined));
}

/** Reads every verdict in the store, a page at a time. */
export async function* walkVerdicts(
  store: Store,
): AsyncGenerator<{ idempotencyKey: string; verdict: Verdict }[]> {
  for await (const rows of store.walk("firings")) {
    yield rows
      .filter(({ partition, key }) => partition.includes("/") && (key === "asked" || key === "fired"))
      .map(({ partition, value }) => ({ idempotencyKey: partition, verdict: decode(value) }));
  }
}

export async function readMentions(store: Store, key: string): Promise<Mention[]> {
  return (await scanAll(store, mentionsOf(key))).map((row) => ({ key, anchorKey: row.key }));
}

export function writeMentions(store: Store, anchorKey: string, keys: string[]): Promise<void> {
  return store.write(mentionRows(anchorKey, keys));
}

export function deleteMentions(store: Store, mentions: Mention[]): Promise<void> {
  return store.write(
    mentions.map(({ key, anchorKey }) => ({ ...mentionsOf(key), key: anchorKey, value: undefined })),
  );
}

export function deleteAllMentions(store: Store, key: string): Promise<void> {
  return store.deleteRange(mentionsOf(key));
}

/** Stores a backup's rows of `firings`, caps included. Each kind of row is written in the way that it always is. */
export async function restoreFirings(store: Store, rows: PartitionRow[]): Promise<void> {
  await mapAtMost(rows, PARALLEL_WRITES, async ({ partition, key, value }) => {
    const row: RowKey = { table: "firings", partition, key };
    if (key === "handled") await store.write([{ ...row, value, version: 1 }]);
    else if (key === "fired" || partition.endsWith(MENTIONS)) await store.write([{ ...row, value }]);
    else await store.compareAndSet(row, undefined, value);
  });
}

function rowOf(idempotencyKey: string, key: VerdictKind | "handled"): RowKey {
  return { table: "firings", partition: idempotencyKey, key };
}

async function existingRows(
  store: Store,
  idempotencyKeys: string[],
  kinds: (VerdictKind | "handled")[],
): Promise<{ row: RowKey; value: string }[]> {
  const rows = idempotencyKeys.flatMap((each) => kinds.map((kind) => rowOf(each, kind)));
  const values = await store.get(rows);
  return rows.flatMap((row, index) => (values[index] === undefined ? [] : [{ row, value: values[index] }]));
}

function replace(store: Store, row: RowKey, expected: string, value: string | undefined): Promise<unknown> {
  return row.key === "asked" ? store.compareAndSet(row, expected, value) : store.write([{ ...row, value }]);
}

function decode(value: string): Verdict {
  const stored: Verdict | Fired[] = JSON.parse(value);
  return Array.isArray(stored) ? { fired: stored, at: 0, keys: undefined } : stored;
}

function mentionsOf(key: string): Range {
  return { table: "firings", partition: key + MENTIONS };
}

/** These rows must be stored no later than their verdict. */
function mentionRows(anchorKey: string, keys: string[] = []): Mutation[] {
  return keys
    .filter((key) => key !== anchorKey)
    .map((key) => ({ ...mentionsOf(key), key: anchorKey, value: "" }));
}
