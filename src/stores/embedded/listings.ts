import type { ChainedBatch, ClassicLevel } from "classic-level";
import type { Mutation, Range, Row, RowKey, Scan, Table } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import { listingKey } from "../flat-keys.ts";

// A LevelDB scan opens a block in every level, on another thread, where a point read opens one, on this.
// So each partition of these tables has a row that lists its keys, and short scans are made of point reads.

export const LISTED_TABLES: Table[] = ["events", "links"];

const MAX_LISTED_ROWS = 16;
/** A value that is no longer than this is in the listing too. Events are not, since each write copies it. */
const MAX_COPIED_CHARACTERS = 300;
/** More are read on another thread. */
const MAX_INLINE_LISTINGS = 48;
/** Below this, JavaScript sorts text as UTF-8 does. */
const SORTS_OTHERWISE = /[\ud800-\uffff]/;

type Listed = [key: string, value?: string];

/** Every row after the floor, in order. A floor of false is below every key, and true is above. */
type Listing = [floor: string | boolean, ...rows: Listed[]];

/** Undefined if no listing covers the range. */
export function scanListed(
  db: ClassicLevel,
  scan: Scan,
  getNow: (key: RowKey) => string | undefined,
): Row[] | undefined {
  const { table, partition, limit } = scan;
  const listed = LISTED_TABLES.includes(table) && listedIn(db.getSync(listingKey(scan)), scan);
  if (!listed) return undefined;
  const rows: Row[] = [];
  for (const [key, copy] of listed) {
    if (rows.length === limit) break;
    // Another thread may have just deleted it.
    const value = copy ?? getNow({ table, partition, key });
    if (value !== undefined) rows.push({ key, value });
  }
  return rows;
}

/** Adds to a batch the listings that go with its mutations of listed tables. No other batch may be under way. */
export async function updateListings(
  db: ClassicLevel,
  mutations: Mutation[],
  batch: ChainedBatch<ClassicLevel, string, string>,
): Promise<void> {
  const changes = groupBy(mutations, listingKey);
  const keys = [...changes.keys()];
  const stored =
    keys.length > MAX_INLINE_LISTINGS ? await db.getMany(keys) : keys.map((key) => db.getSync(key));
  keys.forEach((key, index) => {
    const listing = listingAfter(stored[index], changes.get(key) as Mutation[]);
    if (listing === undefined) batch.del(key);
    else if (listing !== stored[index]) batch.put(key, listing);
  });
}

/** The listing after changes to its partition. Undefined is an empty one's. */
function listingAfter(stored: string | undefined, changes: Mutation[]): string | undefined {
  const listing: Listing = stored === undefined ? [false] : JSON.parse(stored);
  for (const change of changes) apply(listing, change);
  return listing.length === 1 && listing[0] === false ? undefined : JSON.stringify(listing);
}

/** Undefined if the listing does not cover the range. */
function listedIn(stored: string | undefined, { after, before }: Range): Listed[] | undefined {
  if (stored === undefined) return [];
  const listing: Listing = JSON.parse(stored);
  const floor = listing.shift() as Listing[0];
  if (floor === true || (floor !== false && (after === undefined || after < floor))) return undefined;
  return (listing as Listed[]).filter(
    ([key]) => (after === undefined || key > after) && (before === undefined || key < before),
  );
}

function apply(listing: Listing, { table, key, value }: Mutation): void {
  const floor = listing[0];
  if (floor === true || (floor !== false && key <= floor)) return;
  let place = listing.length;
  while (place > 1 && (listing[place - 1] as Listed)[0] >= key) place--;
  const replaced = (listing[place] as Listed | undefined)?.[0] === key ? 1 : 0;
  if (value === undefined) return void listing.splice(place, replaced);
  const isQueue = table === "events";
  listing.splice(place, replaced, isQueue || value.length > MAX_COPIED_CHARACTERS ? [key] : [key, value]);

  const isFull = listing.length - 1 > MAX_LISTED_ROWS;
  // A queue is read from near its end. A link's key names a person, so it must not stay behind as a floor.
  if (SORTS_OTHERWISE.test(key) || (isFull && !isQueue)) listing.splice(0, listing.length, true);
  else if (isFull) listing.splice(0, 2, (listing[1] as Listed)[0]);
}
