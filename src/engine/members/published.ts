import type { NameBits } from "../../core/name-bits.ts";
import type { RowKey } from "../../core/store.ts";
import type { Draft } from "./draft.ts";

/** What the world was last told of one identifier's key. Only the key's shard writes it. */
export interface Published {
  /** The id of its profile; empty if the identifier is ignored. */
  of: string;
  /** What `of` was before. */
  formerly?: string | undefined;
  /** Set if the key is its profile's id. */
  standing?: Standing | undefined;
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

export interface Standing extends Past {
  shared: string[];
  tangled: string[];
  watched: NameBits;
  /** Imported events with a watched name. */
  imports: number;
  timer: number | undefined;
  /** Events before this have been purged. */
  purgedBefore?: number | undefined;
}

const PLAIN = {
  others: [],
  exists: true,
  audiences: [],
  shared: [],
  tangled: [],
  imports: 0,
  importedAt: 0,
  turn: 0,
};

function publishedRow(key: string): RowKey {
  return { table: "published", partition: key, key: "=" };
}

/** Holds the time of the key's last erasure that the feed has told of. */
export function announcedRow(key: string): RowKey {
  return { table: "published", partition: key, key: "erased" };
}

export async function readPublished(draft: Draft, keys: string[]): Promise<(Published | undefined)[]> {
  const values = await draft.get(keys.map(publishedRow));
  return keys.map((key, index) =>
    values[index] === undefined ? undefined : decodePublished(key, values[index]),
  );
}

export function writePublished(draft: Draft, key: string, published: Published | undefined): void {
  draft.set(publishedRow(key), published && encodePublished(published));
}

/** Most rows are a lone visitor's, so what is usual for one is left out. */
function encodePublished({ of, standing, ...rest }: Published): string {
  const isPlain = ([name, value]: [string, unknown]): boolean =>
    Array.isArray(value) ? value.length === 0 : value === PLAIN[name as keyof typeof PLAIN];
  const short = standing && Object.fromEntries(Object.entries(standing).filter((entry) => !isPlain(entry)));
  return JSON.stringify(short ? { standing: short, ...rest } : { of, ...rest });
}

export function decodePublished(key: string, value: string): Published {
  const { of = key, standing, formerly, left } = JSON.parse(value);
  return { of, formerly, left, standing: standing && { ...PLAIN, timer: undefined, ...standing } };
}

/** The profiles that these keys, now `id`'s, have come from, by id. Their shards may or may not have caught up. */
export async function pastsOf(draft: Draft, id: string, gained: string[]): Promise<Map<string, Past>> {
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
