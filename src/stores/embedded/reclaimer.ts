import type { Table } from "../../core/store.ts";
import { type Bounds, prefixBounds } from "../flat-keys.ts";

/** What grows with events. Their partitions are named in hex digits. */
const BULKY_TABLES: Table[] = ["events", "nodes", "seen"];
/** LevelDB compacts nothing else during a slice, so writes would stall behind a long one. */
const SLICES = BULKY_TABLES.flatMap((table) =>
  Array.from({ length: 256 }, (_, slice) => prefixBounds(table, slice.toString(16).padStart(2, "0"))),
);
const QUIET_MS = 2000;
const MIN_PURGED_CHARACTERS = 2 ** 20;
/** Text takes over twice the room that it does on disk, so this is about a fifth of the events. */
const PURGED_PER_STORED_BYTE = 0.5;

interface Disk {
  flush(): Promise<void>;
  /** Of what has been flushed. */
  bytesIn(range: Bounds): Promise<number>;
  compact(range: Bounds): Promise<void>;
}

/** LevelDB frees deleted rows only as new writes push them down. After a large purge, this does it at once. */
export class Reclaimer {
  readonly #disk: Disk;
  #purgedCharacters = 0;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> = Promise.resolve();
  #isClosed = false;

  constructor(disk: Disk) {
    this.#disk = disk;
  }

  notePurged(characters: number): void {
    this.#purgedCharacters += characters;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      // After a failure, the next purge tries again.
      this.#running = this.#running.then(() => this.#reclaim()).catch(() => {});
    }, QUIET_MS).unref();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    await this.#running;
  }

  async #reclaim(): Promise<void> {
    const purged = this.#purgedCharacters;
    if (purged < MIN_PURGED_CHARACTERS) return;
    await this.#disk.flush();
    if (purged < PURGED_PER_STORED_BYTE * (await this.#disk.bytesIn(prefixBounds("events", "")))) return;
    for (const range of SLICES) {
      if (this.#isClosed) return;
      if ((await this.#disk.bytesIn(range)) > 0) await this.#disk.compact(range);
    }
    this.#purgedCharacters -= purged;
  }
}
