import type { Term } from "../../core/expression/terms.ts";
import type { Json } from "../../core/json.ts";
import { shortHash } from "../../core/measure.ts";
import { type Mutation, type Range, type Row, type Store, scanAll, scanPages } from "../../core/store.ts";
import { newestFirst, type SequenceId } from "./sequence-ids.ts";

// The records of firings. They are in the `audit` table, where a partition may grow for ever. Each profile id has two
// partitions, newest first, and a row never changes once it is written:
//
//   ID/fired        the firings that were sent or held out
//   ID/suppressed   the latest suppressed ones, and for each action a tally that stands for all its earlier ones
//
// A record holds data of all its profile's keys. So each of the others has a mention of the id, in the `firings` table.

const PAGE_ROWS = 1000;
const PARTITION = /^([\da-f-]{36})\/(fired|suppressed)$/;

export type Shelf = "fired" | "suppressed";
export type SuppressionReason = "policy" | "cap" | "policy_cap";

export type FiringTrigger =
  | { type: "event"; event: string; eventId: string; time: string }
  | { type: "entered" | "exited"; audience: string; isBackfill: boolean }
  | { type: "manual"; audience: string; run: string };

export interface FiringRecord {
  id: string;
  action: string;
  /** When the profile was read. */
  time: number;
  outcome: "fired" | "held_out" | "suppressed";
  reason?: SuppressionReason | undefined;
  trigger: FiringTrigger;
  /** `condition` says where a term comes from, such as `policy marketing`. */
  terms: (Term & { condition: string })[];
  payload: Json;
  /** The profile's keys. */
  keys: string[];
  /** Whether a delivery is made for it, in the same step or, after a decision, in a later one. */
  delivery?: "now" | "later" | undefined;
}

/** Stands for an action's suppressed firings up to its own place in the partition. */
export interface Tally {
  action: string;
  /** That of the latest firing that it counts. */
  time: number;
  counts: Partial<Record<SuppressionReason, number>>;
}

export interface StoredRecord {
  profileId: string;
  shelf: Shelf;
  /** It sorts newest first. */
  position: string;
  content: FiringRecord | Tally;
}

export function isTally(content: FiringRecord | Tally): content is Tally {
  return "counts" in content;
}

/** The mutations that store a record. Writing them again changes nothing. */
export function recordRows(profileId: string, sequenceId: SequenceId, record: FiringRecord): Mutation[] {
  const shelf = record.outcome === "suppressed" ? "suppressed" : "fired";
  // The events of one commit share a sequence id, so the key has the end of the firing's own id too.
  const key = `${newestFirst(sequenceId)} ${record.id.slice(-8)} ${shortHash(record.action)}`;
  const mentions = record.keys
    .filter((other) => other !== profileId)
    .map((other) => ({ ...mentionsOf(other), key: profileId, value: "" }));
  return [...mentions, { ...rangeOf(profileId, shelf), key, value: JSON.stringify(record) }];
}

/** Writes a tally just ahead of the latest of the rows that it stands for, and then deletes those. */
export async function replaceWithTally(store: Store, rows: StoredRecord[], tally: Tally): Promise<void> {
  const { profileId, position } = rows[0] as StoredRecord;
  const key = position.replace(/ (?=\S+$)/, "  ");
  await store.write([{ ...rangeOf(profileId, "suppressed"), key, value: JSON.stringify(tally) }]);
  await deleteRecords(store, rows);
}

export async function deleteRecords(store: Store, rows: StoredRecord[]): Promise<void> {
  if (rows.length === 0) return;
  await store.write(
    rows.map(({ profileId, shelf, position }) => ({
      ...rangeOf(profileId, shelf),
      key: position,
      value: undefined,
    })),
  );
}

/** Each id's first rows after a position. */
export async function readFired(
  store: Store,
  profileIds: string[],
  after: string | undefined,
  limit: number,
): Promise<StoredRecord[][]> {
  const pages = await store.scan(profileIds.map((id) => ({ ...rangeOf(id, "fired"), after, limit })));
  return pages.map((rows, index) => rows.map((row) => decode(profileIds[index] as string, "fired", row)));
}

export async function readSuppressed(store: Store, profileId: string): Promise<StoredRecord[]> {
  return (await scanAll(store, rangeOf(profileId, "suppressed"))).map((row) =>
    decode(profileId, "suppressed", row),
  );
}

export async function* recordPages(store: Store, profileId: string): AsyncGenerator<StoredRecord[]> {
  for (const shelf of ["fired", "suppressed"] as const)
    for await (const rows of scanPages(store, rangeOf(profileId, shelf), PAGE_ROWS))
      yield rows.map((row) => decode(profileId, shelf, row));
}

/** Every row in the store, a page at a time. A partition's rows come together and in order. */
export async function* walkRecords(store: Store, action?: string): AsyncGenerator<StoredRecord[]> {
  const suffix = action === undefined ? "" : ` ${shortHash(action)}`;
  for await (const rows of store.walk("audit")) {
    yield rows.flatMap((row) => {
      const [, profileId, shelf] = (row.key.endsWith(suffix) && PARTITION.exec(row.partition)) || [];
      return profileId ? [decode(profileId, shelf as Shelf, row)] : [];
    });
  }
}

/** The other profile ids whose records may hold data of this key. */
export async function readRecordMentions(store: Store, key: string): Promise<string[]> {
  return (await scanAll(store, mentionsOf(key))).map((row) => row.key);
}

export async function deleteRecordMentions(store: Store, key: string, profileIds: string[]): Promise<void> {
  if (profileIds.length > 0)
    await store.write(profileIds.map((id) => ({ ...mentionsOf(key), key: id, value: undefined })));
}

function rangeOf(profileId: string, shelf: Shelf): Range {
  return { table: "audit", partition: `${profileId}/${shelf}` };
}

function mentionsOf(key: string): Range {
  return { table: "firings", partition: `${key}/records/mentions` };
}

function decode(profileId: string, shelf: Shelf, { key, value }: Row): StoredRecord {
  return { profileId, shelf, position: key, content: JSON.parse(value) };
}
