import type { Range } from "../../core/store.ts";
import { flatKey } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import type { Head } from "./pages.ts";

// Store format 3 had no heads. Each partition of `events` and `links` had a listing of its keys instead. A listing is
// read as a head until the partition is next written, and is then replaced by one.

/** A floor of false means that every row of the partition is listed. */
type Listing = [floor: string | boolean, ...rows: [key: string, copyOfValue?: string][]];

/** A listing's key has its table's letter in upper case. No other key begins with such a letter. */
const ALL_LISTINGS = { gte: "A", lt: "Z" };

export function listingKey({ table, partition }: Range): string {
  const flat = flatKey({ table, partition, key: "" });
  return flat.charAt(0).toUpperCase() + flat.slice(1);
}

export async function hasListings(db: Database): Promise<boolean> {
  return (await db.read(() => db.iterator({ ...ALL_LISTINGS, limit: 1 }).all())).length > 0;
}

export function headOfListing(text: string): Head {
  const [floor, ...listed]: Listing = JSON.parse(text);
  const listsAllPages = floor === false;
  return { pageKeys: listsAllPages ? listed.map(([key]) => key) : [], listsAllPages, rows: [] };
}
