import type { Range, Row, RowKey, Scan, Table } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { boundsOf, flatKey, rowAt } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import { compareKeys, entryAt, indexAfter } from "./entries.ts";
import { headOfListing, listingKey } from "./listings.ts";
import {
  decodeHead,
  decodePage,
  decodeStored,
  EMPTY_HEAD,
  type Head,
  headKey,
  listsPagesAfter,
} from "./pages.ts";

/** A scan of LevelDB reads ahead by this much for each row that is wanted. */
const READ_AHEAD_BYTES_PER_ROW = 1024;
const MAX_PAGES_AT_ONCE = 256;

/** A partition that has any rows has one of the two. */
export interface StoredHead {
  text: string | undefined;
  listing: string | undefined;
}

export function headFrom({ text, listing }: StoredHead): Head {
  if (text !== undefined) return decodeHead(text);
  return listing === undefined ? EMPTY_HEAD : headOfListing(listing);
}

/**
 * Reads the paged tables from LevelDB. Where the head lists the pages that are needed, the answer comes at once from
 * point reads. Otherwise it is a promise. Call the methods only inside `Database.read`.
 */
export class PageReader {
  /** Whether any partition may still have a listing in place of a head. */
  readonly #hasListings: boolean;
  readonly #db: Database;
  /** The head that was last read in each table. Reads often come back to a partition at once, above all in `work`. */
  readonly #lastHeads = new Map<Table, { partition: string; version: number; head: Head }>();

  constructor(db: Database, hasListings: boolean) {
    this.#db = db;
    this.#hasListings = hasListings;
  }

  get(row: RowKey): string | undefined | Promise<string | undefined> {
    const head = this.#headOf(row);
    const page = this.pageFor(row, head);
    const valueIn = (rows: Row[] | undefined): string | undefined =>
      entryAt(rows ?? head.rows, row.key)?.value;
    return page instanceof Promise ? page.then(valueIn) : valueIn(page);
  }

  scan(scan: Scan): Row[] | Promise<Row[]> {
    const { table, partition, after } = scan;
    const head = this.#headOf(scan);
    if (!listsPagesAfter(head, after)) return this.#scanUnlisted(scan);
    const found: Row[] = [];
    for (const key of head.pageKeys) {
      if (after !== undefined && compareKeys(after, key) >= 0) continue;
      if (collect(this.#page({ table, partition, key }), scan, found)) return found;
    }
    collect(head.rows, scan, found);
    return found;
  }

  /** The rows of the page in which a key belongs, or undefined if it belongs in the head. */
  pageFor(row: RowKey, head: Head): Row[] | undefined | Promise<Row[] | undefined> {
    if (!listsPagesAfter(head, row.key)) return this.#unlistedPageFor(row);
    const key = head.pageKeys.find((last) => compareKeys(row.key, last) <= 0);
    return key === undefined ? undefined : this.#page({ ...row, key });
  }

  /** The keys of a partition's last pages, in order. */
  async lastPageKeys({ table, partition }: Range, limit: number): Promise<string[]> {
    const options = { ...boundsOf({ table, partition }), reverse: true, values: false, limit };
    return (await this.#db.iterator(options).all()).map(([flat]) => rowAt(flat, "").key).reverse();
  }

  /** What LevelDB holds for each partition's head, read on another thread. */
  async storedHeads(ranges: Range[]): Promise<StoredHead[]> {
    const [heads, listings] = await Promise.all([
      this.#db.getMany(ranges.map(headKey)),
      this.#hasListings ? this.#db.getMany(ranges.map(listingKey)) : [],
    ]);
    return heads.map((text, index) => ({ text, listing: listings[index] }));
  }

  #headOf(range: Range): Head {
    const { table, partition } = range;
    const { version } = this.#db;
    const last = this.#lastHeads.get(table);
    if (last?.version === version && last.partition === partition) return last.head;
    const text = this.#db.getNow(headKey(range));
    const listing = text === undefined && this.#hasListings ? this.#db.getNow(listingKey(range)) : undefined;
    const head = headFrom({ text, listing });
    this.#lastHeads.set(table, { partition, version, head });
    return head;
  }

  #page(last: RowKey): Row[] {
    const text = this.#db.getNow(flatKey(last));
    assert(text !== undefined, "every page that a head lists exists");
    return decodePage(last.key, text);
  }

  async #unlistedPageFor(row: RowKey): Promise<Row[] | undefined> {
    const [found] = await this.#db.iterator({ gte: flatKey(row), lt: headKey(row), limit: 1 }).all();
    return found && decodeStored(...found).rows;
  }

  async #scanUnlisted(scan: Scan): Promise<Row[]> {
    const pagesAtOnce = Math.min(scan.limit, MAX_PAGES_AT_ONCE);
    const iterator = this.#db.iterator({
      gte: boundsOf(scan).gte,
      // This bound takes in the head as well as the pages.
      lt: `${headKey(scan)}\0`,
      highWaterMarkBytes: pagesAtOnce * READ_AHEAD_BYTES_PER_ROW,
    });
    const found: Row[] = [];
    try {
      for (;;) {
        const pages = await iterator.nextv(pagesAtOnce);
        if (pages.length === 0) return found;
        for (const [flat, text] of pages)
          if (collect(decodeStored(flat, text).rows, scan, found)) return found;
      }
    } finally {
      await iterator.close();
    }
  }
}

/** Adds the rows that the scan wants to `found`. Returns true if it can want no later ones. */
function collect(rows: Row[], { after, before, limit }: Scan, found: Row[]): boolean {
  for (let index = after === undefined ? 0 : indexAfter(rows, after); index < rows.length; index++) {
    const row = rows[index] as Row;
    if (found.length >= limit || (before !== undefined && compareKeys(before, row.key) <= 0)) return true;
    found.push(row);
  }
  return found.length >= limit;
}
