import type { Mutation, Range, Table } from "../core/store.ts";

// A LevelDB scan opens a block in every level, on another thread, where a point read opens one, on this.
// So each partition of these tables has a row that lists its keys, and short scans are made of point reads.

export const LISTED_TABLES: Table[] = ["events", "links"];

const MAX_LISTED_ROWS = 16;
/** A value that is no longer than this is in the listing too. Events are not, since each write copies it. */
const MAX_COPIED_CHARACTERS = 300;
/** Below this, JavaScript sorts text as UTF-8 does. */
const SORTS_OTHERWISE = /[\ud800-\uffff]/;

export type Listed = [key: string, value?: string];

/** Every row after the floor, in order. A floor of false is below every key, and true is above. */
type Listing = [floor: string | boolean, ...rows: Listed[]];

/** The listing after changes to its partition. Undefined is an empty one's. */
export function listingAfter(stored: string | undefined, changes: Mutation[]): string | undefined {
  const listing: Listing = stored === undefined ? [false] : JSON.parse(stored);
  for (const change of changes) apply(listing, change);
  return listing.length === 1 && listing[0] === false ? undefined : JSON.stringify(listing);
}

/** Undefined if the listing does not cover the range. */
export function listedIn(stored: string | undefined, { after, before }: Range): Listed[] | undefined {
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
