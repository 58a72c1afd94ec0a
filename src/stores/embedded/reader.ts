import { setImmediate } from "node:timers/promises";
import type { Row, RowKey, Scan } from "../../core/store.ts";
import { boundsOf, flatKey } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import { withChanges } from "./entries.ts";
import { changesFor } from "./memtable.ts";
import type { PageReader } from "./page-reader.ts";
import { PAGED_TABLES } from "./pages.ts";
import type { RecentWrites } from "./recent-writes.ts";

/** Up to this many point reads run on the main thread at a stretch. */
const MAX_INLINE_GETS = 128;

type Value = string | undefined;

/** Answers gets and scans from the memtables, and from LevelDB for whatever they do not hold. */
export class Reader {
  readonly #db: Database;
  readonly #pages: PageReader;
  readonly #recent: RecentWrites;

  constructor(db: Database, pages: PageReader, recent: RecentWrites) {
    this.#db = db;
    this.#pages = pages;
    this.#recent = recent;
  }

  async get(keys: RowKey[]): Promise<Value[]> {
    const { memtables } = this.#recent;
    const unchanged: number[] = [];
    const values = keys.map((key, index) => {
      for (const memtable of memtables) {
        const at = memtable.find(key);
        if (at !== undefined) return memtable.records.valueAt(at);
      }
      unchanged.push(index);
      return undefined;
    });
    if (unchanged.length === 0) return values;
    const stored = await this.#getStored(unchanged.map((index) => keys[index] as RowKey));
    unchanged.forEach((index, place) => {
      values[index] = stored[place];
    });
    return values;
  }

  scan(scans: Scan[]): Promise<Row[][]> {
    return this.#db.read(() => allOf(scans.map((scan) => this.#scan(scan))));
  }

  async #getStored(keys: RowKey[]): Promise<Value[]> {
    const isPaged = ({ table }: RowKey): boolean => PAGED_TABLES.has(table);
    if (keys.length > MAX_INLINE_GETS && !keys.some(isPaged))
      return this.#db.read(() => this.#db.getMany(keys.map(flatKey)));
    const getOne = (key: RowKey): Value | Promise<Value> =>
      isPaged(key) ? this.#pages.get(key) : this.#db.getNow(flatKey(key));
    const values: Value[] = [];
    for (let start = 0; start < keys.length; start += MAX_INLINE_GETS) {
      if (start > 0) await setImmediate();
      const some = keys.slice(start, start + MAX_INLINE_GETS);
      values.push(...(await this.#db.read(() => allOf(some.map(getOne)))));
    }
    return values;
  }

  /** It takes the changes and begins its read of LevelDB in the same turn, so no checkpoint can come between. */
  #scan(scan: Scan): Row[] | Promise<Row[]> {
    const { table, partition, after, before, limit } = scan;
    const { changes, storedLimit } = changesFor(this.#recent.memtables, scan);
    const storedScan = { table, partition, after, before, limit: storedLimit };
    const stored = PAGED_TABLES.has(table) ? this.#pages.scan(storedScan) : this.#scanPlain(storedScan);
    if (changes.length === 0) return stored;
    const changed = (rows: Row[]): Row[] => withChanges(rows, changes).slice(0, limit);
    return stored instanceof Promise ? stored.then(changed) : changed(stored);
  }

  async #scanPlain(scan: Scan): Promise<Row[]> {
    const entries = await this.#db.iterator({ ...boundsOf(scan), limit: scan.limit }).all();
    return entries.map(([flat, value]) => ({ key: flat.slice(scan.partition.length + 2), value }));
  }
}

/** Like `Promise.all`, but it makes no promise if it is given none. */
function allOf<Item>(items: (Item | Promise<Item>)[]): Item[] | Promise<Item[]> {
  return items.some((item) => item instanceof Promise) ? Promise.all(items) : (items as Item[]);
}
