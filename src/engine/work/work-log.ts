import { type Mutation, type Range, type Store, scanOne } from "../core/store.ts";
import type { Stamp } from "./stamps.ts";

const WORK: Range = { table: "work", partition: "0" };
const PAGE_ROWS = 64;

export type Touched = [anchorKey: string, weight: number];

/** One row for each commit, naming the anchors that it added to. The worker follows it. */
export class WorkLog {
  readonly #store: Store;
  #readThrough: Stamp = "";
  #droppedThrough: Stamp = "";
  #written = 0;
  #read = 0;
  /** Until the first read, and after a full page, the store may hold rows that were never counted. */
  #uncounted = true;

  constructor(store: Store) {
    this.#store = store;
  }

  entry(stamp: Stamp, touched: Touched[]): Mutation {
    return { ...WORK, key: stamp, value: JSON.stringify(touched) };
  }

  noteWritten(): void {
    this.#written++;
  }

  /** The commits that the worker has yet to look at. Only 0 is exact. */
  get unread(): number {
    return Math.max(this.#written - this.#read, this.#uncounted ? 1 : 0);
  }

  get isFarBehind(): boolean {
    return this.#uncounted;
  }

  /** Passes on what the next rows name, before they stop counting as unread. */
  async readOn(visit: (touched: Touched) => void): Promise<void> {
    if (this.unread === 0) return;
    const written = this.#written;
    const rows = await scanOne(this.#store, { ...WORK, after: this.#readThrough, limit: PAGE_ROWS });
    for (const { key, value } of rows) {
      for (const touched of JSON.parse(value) as Touched[]) visit(touched);
      this.#readThrough = key;
    }
    this.#uncounted = rows.length === PAGE_ROWS;
    this.#read = this.#uncounted ? Math.min(this.#read + rows.length, written) : written;
  }

  /** Call it only when all that the rows asked for is done: after a crash, the rest are read again. */
  async dropRead(): Promise<void> {
    const through = this.#readThrough;
    if (through === this.#droppedThrough) return;
    await this.#store.deleteRange({ ...WORK, after: this.#droppedThrough, before: `${through}!` });
    this.#droppedThrough = through;
  }
}
