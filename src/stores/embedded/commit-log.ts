import { constants, fdatasync, writeSync } from "node:fs";
import { type FileHandle, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

const FILE_NAME = /^commits-(\d+)\.log$/;
const syncData = promisify(fdatasync);

/** One file of the commit log. Each commit is one record, which is synced before the next is written. */
export class CommitLog {
  readonly number: number;
  readonly path: string;
  readonly #folder: string;
  /** The length of the records that are known to be on the disk. */
  #bytes = 0;
  #file: FileHandle | undefined;
  /** Set after a failed append, which may have left all or part of its record in the file. */
  #hasStrayTail = false;

  /** The file is created by the first append. */
  constructor(folder: string, number: number) {
    this.number = number;
    this.#folder = folder;
    this.path = join(folder, `commits-${String(number).padStart(6, "0")}.log`);
  }

  /** The logs that an earlier process left in the folder, oldest first. */
  static async leftIn(folder: string): Promise<CommitLog[]> {
    const numbers = (await readdir(folder)).flatMap((name) => FILE_NAME.exec(name)?.[1] ?? []).map(Number);
    return numbers.sort((a, b) => a - b).map((number) => new CommitLog(folder, number));
  }

  /** Resolves once the record would survive a power cut. No other append may be under way. */
  async append(record: Buffer): Promise<void> {
    this.#file ??= await this.#create();
    if (this.#hasStrayTail) await this.#file.truncate(this.#bytes);
    this.#hasStrayTail = true;
    // A write only copies to the page cache, which costs less than a trip to another thread.
    for (let done = 0; done < record.length; )
      done += writeSync(this.#file.fd, record, done, record.length - done, this.#bytes + done);
    await syncData(this.#file.fd);
    this.#hasStrayTail = false;
    this.#bytes += record.length;
  }

  /** The contents of a log that an earlier process left. */
  async read(): Promise<Buffer> {
    const file = await open(this.path, "r+");
    try {
      // A killed process may have written a record and not synced it. It must be durable before anyone reads it.
      await file.datasync();
      return await file.readFile();
    } finally {
      await file.close();
    }
  }

  async close(): Promise<void> {
    await this.#file?.close();
    this.#file = undefined;
  }

  /** Deletes the file, once LevelDB has synced all that it holds. */
  async remove(): Promise<void> {
    await this.close();
    // LevelDB may have put the rows in a new file, and it does not sync the folder for that.
    await syncFolder(this.#folder);
    await rm(this.path, { force: true });
    // If a power cut brought this log back, its replay would undo later checkpoints.
    await syncFolder(this.#folder);
  }

  async #create(): Promise<FileHandle> {
    const file = await open(this.path, constants.O_WRONLY | constants.O_CREAT);
    try {
      await syncFolder(this.#folder);
      return file;
    } catch (error) {
      await file.close();
      throw error;
    }
  }
}

async function syncFolder(folder: string): Promise<void> {
  // Windows cannot sync a folder.
  if (process.platform === "win32") return;
  const handle = await open(folder, "r");
  await handle.sync().finally(() => handle.close());
}
