import type { Range, Row } from "../../core/store.ts";
import { groupsWeighing } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { flatKey } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import { compareKeys, type Entry, indexAfter, withChanges } from "./entries.ts";
import { listingKey } from "./listings.ts";
import { headFrom, type PageReader, type StoredHead } from "./page-reader.ts";
import { encodeHead, encodePage, type Head, headKey } from "./pages.ts";

export interface PageSizes {
  /** Every change to a partition rewrites its head, so rows that outgrow this are moved from the head to a page. */
  headCharacters: number;
  pageCharacters: number;
  listedPages: number;
}

/** Turns changes to the rows of paged tables into one batch of changes to LevelDB's rows. */
export class PageWriter {
  /** How many characters the changes take out of `events`. */
  purgedCharacters = 0;
  readonly #add: (entry: Entry) => void;
  readonly #db: Database;
  readonly #reader: PageReader;
  readonly #sizes: PageSizes;

  constructor(db: Database, reader: PageReader, sizes: PageSizes, add: (entry: Entry) => void) {
    this.#add = add;
    this.#db = db;
    this.#reader = reader;
    this.#sizes = sizes;
  }

  /** Returns a promise only if some of the changes belong in pages, which have to be read. */
  change(range: Range, stored: StoredHead, changes: Entry[]): Promise<void> | undefined {
    if (stored.listing !== undefined) this.#add({ key: listingKey(range), value: undefined });
    const head = headFrom(stored);
    const lastPageKey = head.pageKeys.at(-1);
    const allBelongInHead =
      lastPageKey === undefined
        ? head.listsAllPages
        : compareKeys((changes[0] as Entry).key, lastPageKey) > 0;
    if (!allBelongInHead) return this.#changePages(range, head, changes);
    this.#changeHead(range, head, changes);
    return undefined;
  }

  async #changePages(range: Range, head: Head, changes: Entry[]): Promise<void> {
    const { pageCharacters, listedPages } = this.#sizes;
    const removed = new Set<string>();
    const added: string[] = [];
    let done = 0;
    while (done < changes.length) {
      const { key } = changes[done] as Entry;
      const page = await this.#db.read(() => this.#reader.pageFor({ ...range, key }, head));
      if (!page) break;
      const pageKey = (page.at(-1) as Row).key;
      const end = indexAfter(changes, pageKey);
      // A page's key must not outlive the row that it names, since it may name an erased person.
      this.#add({ key: flatKey({ ...range, key: pageKey }), value: undefined });
      removed.add(pageKey);
      const rows = this.#changed(range, page, changes.slice(done, end));
      // A page that overflows is cut in halves. If it were left full, each new row in it would split off a tiny page.
      const limit = charactersOf(rows) > pageCharacters ? pageCharacters / 2 : pageCharacters;
      for (const newKey of this.#addPages(range, rows, limit)) added.push(newKey);
      done = end;
      if (shouldYield()) await yieldToOthers();
    }
    // If the partition has more pages than a head can list, then so many are still left of these.
    const enough = listedPages + removed.size + 1;
    const known = head.listsAllPages
      ? head.pageKeys
      : await this.#db.read(() => this.#reader.lastPageKeys(range, enough));
    const pageKeys = [...known.filter((key) => !removed.has(key)), ...added].sort(compareKeys);
    this.#changeHead(range, { pageKeys, listsAllPages: true, rows: head.rows }, changes.slice(done));
  }

  #changeHead(range: Range, head: Head, changes: Entry[]): void {
    const { headCharacters, pageCharacters, listedPages } = this.#sizes;
    let { pageKeys, listsAllPages } = head;
    let rows = this.#changed(range, head.rows, changes);
    if (charactersOf(rows) > headCharacters) {
      pageKeys = pageKeys.concat(this.#addPages(range, rows, pageCharacters));
      rows = [];
    }
    if (pageKeys.length > listedPages) {
      pageKeys = pageKeys.slice(-listedPages);
      listsAllPages = false;
    }
    this.#add({ key: headKey(range), value: encodeHead({ pageKeys, listsAllPages, rows }) });
  }

  /** Returns the keys of the new pages. */
  #addPages({ table, partition }: Range, rows: Row[], characters: number): string[] {
    return groupsWeighing(rows, characters, charactersOfRow).map((page) => {
      const { key } = page.at(-1) as Row;
      this.#add({ key: flatKey({ table, partition, key }), value: encodePage(page) });
      return key;
    });
  }

  #changed({ table }: Range, rows: Row[], changes: Entry[]): Row[] {
    const result = withChanges(rows, changes);
    if (table === "events") this.purgedCharacters += Math.max(0, charactersOf(rows) - charactersOf(result));
    return result;
  }
}

function charactersOfRow({ key, value }: Row): number {
  return key.length + value.length;
}

function charactersOf(rows: Row[]): number {
  let total = 0;
  for (const row of rows) total += charactersOfRow(row);
  return total;
}
