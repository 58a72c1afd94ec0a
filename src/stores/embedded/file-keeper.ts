import { type FileHandle, open, readdir } from "node:fs/promises";
import { join } from "node:path";

const POLL_INTERVAL_MS = 250;
/** Only the newest files are kept open, since those are the ones that compaction mostly replaces. */
const KEPT_FILES = 256;

/**
 * Keeps LevelDB's files open, so that deleting one does not stall reads.
 *
 * LevelDB deletes old files while it holds the lock that every read needs, and freeing a file's blocks takes tens of
 * milliseconds. While a file is also open here, deleting it only removes its name. The blocks are freed when this
 * class closes the file, outside the lock.
 */
export class FileKeeper {
  readonly #folder: string;
  readonly #handles = new Map<string, FileHandle>();
  readonly #timer: NodeJS.Timeout;
  #polling: Promise<void> | undefined;

  constructor(folder: string) {
    this.#folder = folder;
    this.#timer = setInterval(() => {
      // A file can be deleted between the listing and the opening. The next poll lists the folder again.
      this.#polling ??= this.#poll()
        .catch(() => {})
        .finally(() => {
          this.#polling = undefined;
        });
    }, POLL_INTERVAL_MS).unref();
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#polling;
    await this.#keepOnly([]);
  }

  async #poll(): Promise<void> {
    // The LOCK file must not be among them, since closing any handle to it would release the lock.
    const names = (await readdir(this.#folder)).filter((name) => /^\d+\.(ldb|log)$/.test(name));
    await this.#keepOnly(
      names.sort((a, b) => Number.parseInt(b, 10) - Number.parseInt(a, 10)).slice(0, KEPT_FILES),
    );
  }

  async #keepOnly(names: string[]): Promise<void> {
    const wanted = new Set(names);
    for (const [name, handle] of this.#handles) {
      if (wanted.has(name)) continue;
      this.#handles.delete(name);
      await handle.close();
    }
    for (const name of names) {
      if (!this.#handles.has(name)) this.#handles.set(name, await open(join(this.#folder, name)));
    }
  }
}
