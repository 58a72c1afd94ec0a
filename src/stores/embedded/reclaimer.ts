const QUIET_MS = 2000;
const MIN_PURGED_CHARACTERS = 2 ** 20;
/** Text takes over twice the room that it does on disk, so this is about a fifth of the events. */
const PURGED_PER_STORED_BYTE = 0.5;

interface Disk {
  /** The size of the events that have been flushed from the log. */
  eventBytes(): Promise<number>;
  /** Rewrites the whole store without its deleted rows. */
  rewrite(): Promise<void>;
}

/**
 * LevelDB frees deleted rows only as new writes push them down. This frees them all at once, on request
 * or after a large purge. It runs one rewrite at a time.
 */
export class Reclaimer {
  readonly #disk: Disk;
  #purgedCharacters = 0;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> = Promise.resolve();

  constructor(disk: Disk) {
    this.#disk = disk;
  }

  /** Frees every row that was deleted before the call. */
  reclaim(): Promise<void> {
    return this.#inTurn(() => this.#rewrite());
  }

  notePurged(characters: number): void {
    this.#purgedCharacters += characters;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      // After a failure, the next purge tries again.
      this.#inTurn(() => this.#rewriteIfWorthwhile()).catch(() => {});
    }, QUIET_MS).unref();
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#running;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#running.then(work);
    this.#running = done.catch(() => {});
    return done;
  }

  async #rewriteIfWorthwhile(): Promise<void> {
    const purged = this.#purgedCharacters;
    if (purged < MIN_PURGED_CHARACTERS) return;
    if (purged >= PURGED_PER_STORED_BYTE * (await this.#disk.eventBytes())) await this.#rewrite();
  }

  async #rewrite(): Promise<void> {
    const purged = this.#purgedCharacters;
    await this.#disk.rewrite();
    this.#purgedCharacters -= purged;
  }
}
