import type { NameCounts } from "../../core/aggregates/imports.ts";
import { isSameJson, type Json } from "../../core/json.ts";
import type { NameBits } from "../../core/name-bits.ts";
import type { RowKey, Store } from "../../core/store.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

// The `published` table. Each identifier's key has a partition with up to two rows, which only the key's shard writes:
//
//   =         what the change feed last said about the key
//   erased    the serial of the key's last erasure that the feed has announced

const PUBLISHED_KEY = "=";

export interface Published {
  /** The id of the key's profile. It is empty if the identifier is ignored. */
  of: string;
  /** What `of` was before. */
  formerly?: string | undefined;
  /** Set if the key is its profile's id. */
  membership?: MembershipState | undefined;
  /** The state of this key's profile just before it last lost keys or was merged away. Their new profile reads it. */
  left?: Past | undefined;
}

export interface Past {
  /** The profile's own keys, besides its id. */
  others: string[];
  /** Whether the profile has events. One with none is never shown, but its links still matter. */
  exists: boolean;
  audiences: string[];
  generation: string;
  /** When its latest imported event arrived. */
  importedAt: number;
  /** How many steps have changed `audiences`. It makes each transition's idempotency key unique. */
  turn: number;
}

export interface MembershipState extends Past {
  shared: string[];
  tangled: string[];
  /** The event names that could change `audiences`. */
  watched: NameBits;
  /** How many imported events the profile has with each watched name. */
  imported: NameCounts;
  /** When the profile must be recomputed even if no event comes. */
  timer: number | undefined;
  /** Events before this have been purged. */
  purgedBefore?: number | undefined;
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

export async function readPublished(
  transaction: ShardTransaction,
  keys: string[],
): Promise<(Published | undefined)[]> {
  const { published } = transaction;
  const missing = keys.filter((key) => !published.has(key));
  const values = missing.length > 0 ? await transaction.store.get(missing.map(publishedRow)) : [];
  missing.forEach((key, index) => {
    const value = values[index];
    if (!published.has(key))
      published.set(key, value === undefined ? undefined : decodePublished(key, value));
  });
  return keys.map((key) => published.get(key));
}

export function writePublished(
  transaction: ShardTransaction,
  key: string,
  published: Published | undefined,
): void {
  transaction.published.set(key, published);
  transaction.set(publishedRow(key), published && encodePublished(published));
}

function encodePublished({ of, membership, formerly, left }: Published): string {
  return JSON.stringify({
    of: membership ? undefined : of,
    standing: membership && shortened(membership),
    formerly,
    left,
  });
}

export function isSameMembership(a: MembershipState, b: MembershipState): boolean {
  return isSameJson(shortened(a) as Json, shortened(b) as Json);
}

/** Most rows belong to a visitor with one identifier, so the values that are usual for one are left out. */
function shortened(membership: MembershipState): Record<keyof MembershipState, unknown> {
  const some = (list: unknown[]): unknown[] | undefined => (list.length > 0 ? list : undefined);
  return {
    others: some(membership.others),
    shared: some(membership.shared),
    tangled: some(membership.tangled),
    exists: membership.exists ? undefined : false,
    audiences: some(membership.audiences),
    purgedBefore: membership.purgedBefore,
    generation: membership.generation,
    watched: membership.watched,
    imported: some(membership.imported),
    importedAt: membership.importedAt || undefined,
    turn: membership.turn || undefined,
    timer: membership.timer,
  };
}

function decodePublished(key: string, value: string): Published {
  const { of = key, standing: short, formerly, left } = JSON.parse(value);
  const membership: MembershipState | undefined = short && {
    others: short.others ?? [],
    shared: short.shared ?? [],
    tangled: short.tangled ?? [],
    exists: short.exists ?? true,
    audiences: short.audiences ?? [],
    purgedBefore: short.purgedBefore,
    generation: short.generation,
    watched: short.watched,
    imported: short.imported ?? [],
    importedAt: short.importedAt ?? 0,
    turn: short.turn ?? 0,
    timer: short.timer,
  };
  return { of, formerly, membership, left };
}
