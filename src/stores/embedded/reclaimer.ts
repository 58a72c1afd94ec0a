/** A purge is taken to have ended when no row has been purged for this long. */
const QUIET_MS = 2000;
const MIN_PURGED_CHARACTERS = 2 ** 20;
/**
 * Events take less than half as many bytes on disk as they have characters, so this is about a fifth of the events.
 */
const PURGED_PER_STORED_BYTE = 0.5;

interface Disk {
  /** Moves every write so far from the commit log to LevelDB. */
  checkpoint(): Promise<void>;
  /** How many characters of events the checkpoints have purged since the store was opened. */
  purgedCharacters(): number;
  /** The size of the events that have been flushed from the log. */
  eventBytes(): Promise<number>;
  /** Rewrites all of LevelDB without its deleted rows. */
  rewrite(): Promise<void>;
}

/**
 * Decides when the store is rewritten without its deleted rows, and runs one rewrite at a time. A rewrite happens
 * when `Store.scrub` asks for one, and after a large purge of events.
 *
 * By itself, LevelDB frees deleted rows only when later writes make it compact their files, so a store that gets few
 * writes would not shrink. `npm run bench -- --only workarounds` measures the difference.
 */
export class Reclaimer {
  readonly #disk: Disk;
  /** How many of the purged characters a rewrite has freed. */
  #freedCharacters = 0;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> = Promise.resolve();

  constructor(disk: Disk) {
    this.#disk = disk;
  }

  /** Frees every row that was deleted before the call. */
  reclaim(): Promise<void> {
    return this.#enqueue(() => this.#rewrite());
  }

  notePurged(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      // After a failure, the next purge tries again.
      this.#enqueue(() => this.#rewriteIfWorthwhile()).catch(() => {});
    }, QUIET_MS).unref();
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#running;
  }

  #enqueue(work: () => Promise<void>): Promise<void> {
    const done = this.#running.then(work);
    this.#running = done.catch(() => {});
    return done;
  }

  async #rewriteIfWorthwhile(): Promise<void> {
    await this.#disk.checkpoint();
    const purged = this.#disk.purgedCharacters() - this.#freedCharacters;
    if (purged < MIN_PURGED_CHARACTERS) return;
    if (purged >= PURGED_PER_STORED_BYTE * (await this.#disk.eventBytes())) await this.#rewrite();
  }

  async #rewrite(): Promise<void> {
    await this.#disk.checkpoint();
    const purged = this.#disk.purgedCharacters();
    await this.#disk.rewrite();
    this.#freedCharacters = purged;
  }
}
