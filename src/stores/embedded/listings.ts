import type { ChainedBatch, ClassicLevel } from "classic-level";
import type { Mutation, Range, Row, RowKey, Scan, Table } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import { listingKey } from "../flat-keys.ts";

// A LevelDB scan runs on another thread and opens a block in every level. A point read runs on the main thread and
// opens one block. So each partition of the tables below has a listing, a row that lists the partition's keys, and a
// short scan is answered by point reads.

export const LISTED_TABLES: Table[] = ["events", "links"];

const MAX_LISTED_ROWS = 16;
/**
 * A value up to this long is copied into the listing. Events never are, since every write to a partition rewrites its
 * listing.
 */
const MAX_COPIED_CHARACTERS = 300;
/** A batch that changes more listings than this reads them on another thread. */
const MAX_INLINE_LISTINGS = 48;
/** JavaScript and UTF-8 sort these characters differently, so a key that has one cannot be listed. */
const SORTS_OTHERWISE = /[\ud800-\uffff]/;

type Listed = [key: string, value?: string];

/**
 * A listing as it is stored. It lists, in order, every row whose key is after the floor. A floor of false means that
 * all rows are listed, and true that none is.
 */
type Listing = [floor: string | boolean, ...rows: Listed[]];

/** Answers a scan from its partition's listing. Returns undefined if no listing covers the range. */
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
    // A write on another thread may have deleted the row since the listing was read.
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

/** The listing after mutations of its partition. An empty partition has no listing, which is undefined here. */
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
  const isEventLog = table === "events";
  listing.splice(place, replaced, isEventLog || value.length > MAX_COPIED_CHARACTERS ? [key] : [key, value]);

  const isFull = listing.length - 1 > MAX_LISTED_ROWS;
  // An event log is mostly read near its end, so a full listing drops its oldest key, which becomes the floor. A
  // link's key names a person and must not outlive its row as a floor, so a full listing of links is given up.
  if (SORTS_OTHERWISE.test(key) || (isFull && !isEventLog)) listing.splice(0, listing.length, true);
  else if (isFull) listing.splice(0, 2, (listing[1] as Listed)[0]);
}
