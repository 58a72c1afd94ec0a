import type { NameCounts } from "../../core/aggregates/imports.ts";
import { isSameJson, type Json } from "../../core/json.ts";
import type { NameBits } from "../../core/name-bits.ts";
import type { RowKey } from "../../core/store.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

/** What the world was last told of one identifier's key. Only the key's shard writes it. */
export interface Published {
  /** The id of its profile; empty if the identifier is ignored. */
  of: string;
  /** What `of` was before. */
  formerly?: string | undefined;
  /** Set if the key is its profile's id. */
  standing?: MembershipState | undefined;
  /** The standing that the keys in `others`, and perhaps this one, last had here. */
  left?: Past | undefined;
}

export interface Past {
  /** The profile's own keys, besides its id. */
  others: string[];
  /** Whether it has events. Without any it is no profile to the world, but its links still matter. */
  exists: boolean;
  audiences: string[];
  generation: string;
  /** When its latest imported event arrived. */
  importedAt: number;
  /** Counts the steps that have changed `audiences`. */
  turn: number;
}

export interface MembershipState extends Past {
  shared: string[];
  tangled: string[];
  watched: NameBits;
  /** Imported events with a watched name. */
  imported: NameCounts;
  timer: number | undefined;
  /** Events before this have been purged. */
  purgedBefore?: number | undefined;
}

function publishedRow(key: string): RowKey {
  return { table: "published", partition: key, key: "=" };
}

/** Holds the time of the key's last erasure that the feed has told of. */
export function announcedRow(key: string): RowKey {
  return { table: "published", partition: key, key: "erased" };
}

export async function readPublished(
  draft: ShardTransaction,
  keys: string[],
): Promise<(Published | undefined)[]> {
  const { published } = draft;
  const missing = keys.filter((key) => !published.has(key));
  const values = missing.length > 0 ? await draft.store.get(missing.map(publishedRow)) : [];
  missing.forEach((key, index) => {
    const value = values[index];
    if (!published.has(key))
      published.set(key, value === undefined ? undefined : decodePublished(key, value));
  });
  return keys.map((key) => published.get(key));
}

export function writePublished(draft: ShardTransaction, key: string, published: Published | undefined): void {
  draft.published.set(key, published);
  draft.set(publishedRow(key), published && encodePublished(published));
}

function encodePublished({ of, standing, formerly, left }: Published): string {
  return JSON.stringify({
    of: standing ? undefined : of,
    standing: standing && shortened(standing),
    formerly,
    left,
  });
}

export function isSameStanding(a: MembershipState, b: MembershipState): boolean {
  return isSameJson(shortened(a) as Json, shortened(b) as Json);
}

/** Most rows are a lone visitor's, so what is usual for one is left out. */
function shortened(standing: MembershipState): Record<keyof MembershipState, unknown> {
  const some = (list: unknown[]): unknown[] | undefined => (list.length > 0 ? list : undefined);
  return {
    others: some(standing.others),
    shared: some(standing.shared),
    tangled: some(standing.tangled),
    exists: standing.exists ? undefined : false,
    audiences: some(standing.audiences),
    purgedBefore: standing.purgedBefore,
    generation: standing.generation,
    watched: standing.watched,
    imported: some(standing.imported),
    importedAt: standing.importedAt || undefined,
    turn: standing.turn || undefined,
    timer: standing.timer,
  };
}

export function decodePublished(key: string, value: string): Published {
  const { of = key, standing: short, formerly, left } = JSON.parse(value);
  const standing: MembershipState | undefined = short && {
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
  return { of, formerly, standing, left };
}

/** The profiles that these keys, now `id`'s, have come from, by id. Their shards may or may not have caught up. */
export async function pastsOf(
  draft: ShardTransaction,
  id: string,
  gained: string[],
): Promise<Map<string, Past>> {
  const rows = await readPublished(draft, gained);
  const formerIds = rows.map((row) => (row?.of === id ? row.formerly : row?.of) || id);
  const formerRows = await readPublished(draft, formerIds);
  const pasts = new Map<string, Past>();
  gained.forEach((key, index) => {
    const formerId = formerIds[index] as string;
    const { standing, left } = formerId === id ? {} : (formerRows[index] ?? {});
    const past = [standing, left].find((each) => each && (key === formerId || each.others.includes(key)));
    // A profile in between may have come and gone unseen.
    const [source, found] = past || formerId === id ? [formerId, past] : [key, rows[index]?.left];
    if (found?.exists) pasts.set(source, found);
  });
  return pasts;
}
