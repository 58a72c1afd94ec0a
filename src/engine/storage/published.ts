import { isSameJson } from "../../core/json.ts";
import type { NameSet } from "../../core/name-set.ts";
import type { RowKey, Store } from "../../core/store.ts";
import type { RecordMark } from "../../core/sync.ts";
import { NONE } from "../../util/groups.ts";
import type { Cause } from "./changes.ts";
import type { EventRowAddress } from "./event-table.ts";
import type { SequenceId } from "./sequence-ids.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

// The `published` table. Each identifier's key has a partition with up to two rows, which only the key's shard writes:
//
//   =         what the change feed last said about the key
//   erased    the serial of the key's last erasure that the feed has announced

const PUBLISHED_KEY = "=";

export interface Published {
  /** The id of the key's profile. It is empty if the identifier is ignored. */
  of: string;
  /** Set if the key is its profile's id. */
  profile?: PublishedProfile | undefined;
  /** For any other key, what it brings with it from its former profile. */
  past?: Past | undefined;
  /** The keys that this id's profile last lost, which of their events it had counted, and when it last had them. */
  left?: { keys: string[]; counted: Counted; at?: number } | undefined;
  /** How many updates have emitted transitions for this id. It makes each one's idempotency key unique. */
  turn: number;
}

/** The rows of events that earlier updates have counted. */
export interface Counted {
  through: SequenceId;
  /** Some later rows that have been counted too. */
  rows: EventRowAddress[];
  /** Some earlier rows that were not there. Their commits were cut off, so they may still land. */
  missing: EventRowAddress[];
}

export const NOTHING_COUNTED: Counted = { through: "", rows: NONE, missing: NONE };

/** What the feed last said about a profile. */
export interface Recorded {
  /** The profile's keys, besides its id. */
  others: string[];
  audiences: string[];
  generation: string;
  /** When it was last changed. */
  at: number;
  /** When the profile must be updated even if no event comes. */
  timer: number | undefined;
  /** If audiences or syncs read consent, a hash of each statement that counted besides those of its own events. */
  stated?: number[] | undefined;
  followed?: Followed | undefined;
}

/** By id, the entities that a person's audiences have read, each with those of its audiences that anyone follows. */
export type Followed = Record<string, string[]>;

export interface PublishedProfile extends Recorded {
  /** Whether the profile has events. One with none is never shown, but its links still matter. */
  exists: boolean;
  /** What it gives the syncs. */
  records: RecordMark[];
  /** If others are linked to one of its contacts, a hash of the refusals in its events, which count for them too. */
  refusals?: number | undefined;
  /** For an entity: why and when each audience that people follow last changed. */
  lastChanges?: Record<string, [cause: Cause, at: number]> | undefined;
  shared: string[];
  tangled: string[];
  /** Only events of these names can change `audiences`. */
  watched: NameSet;
  counted: Counted;
  /** Events before this have been purged. */
  purgedBefore: number | undefined;
}

export interface Past {
  /** The former profile's id. */
  id: string;
  counted: Counted;
  /** Set if the key was that id. */
  recorded?: Recorded | undefined;
  /** For any other key, when that profile was last changed while it had the key. */
  at?: number | undefined;
}

function publishedRow(key: string): RowKey {
  return { table: "published", partition: key, key: PUBLISHED_KEY };
}

function announcedRow(key: string): RowKey {
  return { table: "published", partition: key, key: "erased" };
}

/** For each key, the serial of the last erasure that the feed has announced, or 0. */
export async function readAnnouncedErasures(
  source: Store | ShardTransaction,
  keys: string[],
): Promise<number[]> {
  return (await source.get(keys.map(announcedRow))).map((value) => Number(value ?? 0));
}

export function recordAnnouncedErasure(transaction: ShardTransaction, key: string, serial: number): void {
  transaction.set(announcedRow(key), String(serial));
}

/** Reads the published rows of all keys that `isWanted` accepts, a page at a time. */
export async function* walkPublished(
  store: Store,
  isWanted: (key: string) => boolean,
): AsyncGenerator<{ key: string; published: Published }[]> {
  for await (const rows of store.walk("published")) {
    yield rows
      .filter(({ partition, key }) => key === PUBLISHED_KEY && isWanted(partition))
      .map(({ partition, value }) => ({ key: partition, published: decodePublished(partition, value) }));
  }
}

export async function readPublished(store: Store, keys: string[]): Promise<(Published | undefined)[]> {
  const values = await store.get(keys.map(publishedRow));
  return values.map((value, index) =>
    value === undefined ? undefined : decodePublished(keys[index] as string, value),
  );
}

export function writePublished(transaction: ShardTransaction, key: string, row: Published | undefined): void {
  transaction.set(publishedRow(key), row && encodePublished(row));
}

/** Whether two versions of a profile differ in nothing but how far they have counted, and when. */
export function isSameProfile(a: PublishedProfile, b: PublishedProfile): boolean {
  const fields = ["exists", "generation", "timer", "purgedBefore", "refusals"] as const;
  const lists = [
    "audiences",
    "records",
    "stated",
    "followed",
    "others",
    "shared",
    "tangled",
    "watched",
  ] as const;
  return (
    a.counted.missing.length + b.counted.missing.length === 0 &&
    fields.every((field) => a[field] === b[field]) &&
    lists.every((list) => isSameJson(a[list] as string[], b[list] as string[]))
  );
}

/** Most rows belong to a visitor with one identifier, so the values that are usual for one are left out. */
function encodePublished({ of, profile, past, left, turn }: Published): string {
  const some = <Item>(list: Item[]): Item[] | undefined => (list.length > 0 ? list : undefined);
  return JSON.stringify({
    of: profile ? undefined : of,
    standing: profile && {
      others: some(profile.others),
      shared: some(profile.shared),
      tangled: some(profile.tangled),
      exists: profile.exists ? undefined : false,
      audiences: some(profile.audiences),
      records: some(profile.records),
      stated: profile.stated,
      followed: profile.followed,
      lastChanges: profile.lastChanges,
      refusals: profile.refusals,
      generation: profile.generation,
      at: profile.at,
      timer: profile.timer,
      names: profile.watched === "all" ? undefined : profile.watched,
      through: profile.counted.through,
      rows: some(profile.counted.rows),
      missing: some(profile.counted.missing),
      purgedBefore: profile.purgedBefore,
    },
    past,
    lost: left,
    turn: turn || undefined,
  });
}

/** A row of store format 3 lacks some of these fields, and kept `turn` in other places. */
function decodePublished(key: string, value: string): Published {
  const { of = key, standing, past, lost, left, turn = (standing ?? left)?.turn ?? 0 } = JSON.parse(value);
  const profile: PublishedProfile | undefined = standing && {
    others: standing.others ?? NONE,
    shared: standing.shared ?? NONE,
    tangled: standing.tangled ?? NONE,
    exists: standing.exists ?? true,
    audiences: standing.audiences ?? NONE,
    records: standing.records ?? NONE,
    stated: standing.stated,
    followed: standing.followed,
    lastChanges: standing.lastChanges,
    refusals: standing.refusals,
    generation: standing.generation,
    at: standing.at ?? 0,
    timer: standing.timer,
    watched: standing.names ?? "all",
    counted: {
      through: standing.through ?? "",
      rows: standing.rows ?? NONE,
      missing: standing.missing ?? NONE,
    },
    purgedBefore: standing.purgedBefore,
  };
  return { of, profile, past, left: lost, turn };
}
