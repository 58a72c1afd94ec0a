import { setImmediate } from "node:timers/promises";
import {
  type Mutation,
  type Range,
  type RowKey,
  type Scan,
  type Store,
  StoreUnavailable,
  type Table,
} from "../../src/core/store.ts";

/** What happens to one write: it lands, or fails having landed not at all, in part or whole. */
export type Fate = "lands" | "lost" | "torn" | "unacknowledged";

const SURROGATE = /[\ud800-\udfff]/;

/** JavaScript orders text as its UTF-8 bytes are ordered, and far sooner, unless it holds surrogates. */
function byBytes(a: string, b: string) {
  if (SURROGATE.test(a) || SURROGATE.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : Number(a > b);
}

/** The plainest `Store`, with hooks to delay and fail its work. */
export class MemoryStore implements Store {
  /** How many turns of the event loop the next operation waits. */
  delay = () => 0;
  fate: (mutations: Mutation[]) => Fate = () => "lands";
  readonly reads = { rows: 0, characters: 0 };
  readonly #versions = new Map<string, number>();
  readonly #tables = new Map<Table, Map<string, Map<string, string>>>();

  async write(mutations: Mutation[]) {
    await this.#wait();
    this.#apply(mutations);
  }

  async get(keys: RowKey[]) {
    await this.#wait();
    return keys.map((key) => this.#noted(this.#partition(key).get(key.key)));
  }

  async scan(scans: Scan[]) {
    await this.#wait();
    return scans.map((scan) => {
      const page = this.#rowsIn(scan).slice(0, scan.limit);
      for (const { value } of page) this.#noted(value);
      return page;
    });
  }

  async deleteRange(range: Range) {
    await this.write(this.#rowsIn(range).map(({ key }) => ({ ...range, key, value: undefined })));
  }

  async compareAndSet(key: RowKey, expected: string | undefined, value: string | undefined) {
    await this.#wait();
    if (this.#partition(key).get(key.key) !== expected) return false;
    this.#apply([{ ...key, value }]);
    return true;
  }

  async *walk(table: Table) {
    for (const partition of [...(this.#tables.get(table)?.keys() ?? [])]) {
      const rows = this.#rowsIn({ table, partition });
      if (rows.length > 0) yield rows.map((row) => ({ partition, ...row }));
    }
  }

  async close() {}

  #apply(mutations: Mutation[]) {
    const fate = this.fate(mutations);
    const landing = mutations.filter((_, index) => fate !== "lost" && (fate !== "torn" || index % 2 === 1));
    for (const { value, version, ...key } of landing) {
      if (version !== undefined) {
        const name = JSON.stringify([key.table, key.partition, key.key]);
        if (version < (this.#versions.get(name) ?? 0)) continue;
        this.#versions.set(name, version);
      }
      if (value === undefined) this.#partition(key).delete(key.key);
      else this.#partition(key).set(key.key, value);
    }
    if (fate !== "lands") throw new StoreUnavailable(`The write was ${fate}`);
  }

  #rowsIn(range: Range) {
    const { after, before } = range;
    return [...this.#partition(range)]
      .filter(
        ([key]) =>
          (after === undefined || byBytes(key, after) > 0) &&
          (before === undefined || byBytes(key, before) < 0),
      )
      .sort(([a], [b]) => byBytes(a, b))
      .map(([key, value]) => ({ key, value }));
  }

  #partition({ table, partition }: Range) {
    const partitions = this.#tables.get(table) ?? new Map();
    const rows: Map<string, string> = partitions.get(partition) ?? new Map();
    this.#tables.set(table, partitions.set(partition, rows));
    return rows;
  }

  #noted(value: string | undefined) {
    this.reads.rows++;
    this.reads.characters += value?.length ?? 0;
    return value;
  }

  async #wait() {
    for (let turns = this.delay(); turns > 0; turns--) await setImmediate();
  }
}
