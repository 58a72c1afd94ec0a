import { constants, fdatasync, writeSync } from "node:fs";
import { type FileHandle, open, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import type { Mutation } from "../../core/store.ts";
import { flatKey, rowKeyAt } from "../flat-keys.ts";
import { decodeEntries, encodeEntry } from "./entries.ts";

const FILE_NAME = /^commits-(\d+)\.log$/;
/** A record begins with the length of its text in bytes and the text's checksum, in four bytes each. */
const HEADER_BYTES = 8;
/** Most records are put together here, so that a commit allocates no buffer. */
const scratch = Buffer.allocUnsafeSlow(2 ** 20);
const syncData = promisify(fdatasync);

/** One file of the commit log. Each commit is one record, which is synced before the next is written. */
export class CommitLog {
  readonly number: number;
  /** The length of the records that are known to be on the disk. */
  bytes = 0;
  readonly #folder: string;
  readonly #path: string;
  #file: FileHandle | undefined;
  /** Set after a failed append, which may have left all or part of its record in the file. */
  #hasStrayTail = false;

  /** The file is created by the first append. */
  constructor(folder: string, number: number) {
    this.number = number;
    this.#folder = folder;
    this.#path = join(folder, `commits-${String(number).padStart(6, "0")}.log`);
  }

  /** The logs that an earlier process left in the folder, oldest first. */
  static async leftIn(folder: string): Promise<CommitLog[]> {
    const numbers = (await readdir(folder)).flatMap((name) => FILE_NAME.exec(name)?.[1] ?? []).map(Number);
    return numbers.sort((a, b) => a - b).map((number) => new CommitLog(folder, number));
  }

  /** Resolves once the mutations would survive a power cut. No other append may be under way. */
  async append(mutations: Mutation[]): Promise<void> {
    this.#file ??= await this.#create();
    if (this.#hasStrayTail) await this.#file.truncate(this.bytes);
    this.#hasStrayTail = true;
    const record = recordOf(mutations);
    // A write only copies to the page cache, which costs less than a trip to another thread.
    for (let done = 0; done < record.length; )
      done += writeSync(this.#file.fd, record, done, record.length - done, this.bytes + done);
    await syncData(this.#file.fd);
    this.#hasStrayTail = false;
    this.bytes += record.length;
  }

  /** Passes on the mutations of every whole record. A crash may have torn the last one, which was never acknowledged. */
  async replay(apply: (mutation: Mutation) => void): Promise<void> {
    // A killed process may have written a record and not synced it. It must be durable before anyone reads it.
    this.#file = await open(this.#path, "r+");
    await this.#file.datasync();
    const file = await readFile(this.#file);
    for (let text = textAt(file, 0); text; text = textAt(file, this.bytes)) {
      for (const { key, value } of decodeEntries(text.toString())) apply({ ...rowKeyAt(key), value });
      this.bytes += HEADER_BYTES + text.length;
    }
    if (textAt(file, endOfRecord(file, this.bytes)))
      throw new Error(`${this.#path} is damaged at byte ${this.bytes}. Restore a backup.`);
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
    await rm(this.#path, { force: true });
    // If a power cut brought this log back, its replay would undo later checkpoints.
    await syncFolder(this.#folder);
  }

  async #create(): Promise<FileHandle> {
    const file = await open(this.#path, constants.O_WRONLY | constants.O_CREAT);
    try {
      await syncFolder(this.#folder);
      return file;
    } catch (error) {
      await file.close();
      throw error;
    }
  }
}

/** The result is valid only until the next call. */
function recordOf(mutations: Mutation[]): Buffer {
  let text = "";
  for (const mutation of mutations) text += encodeEntry(flatKey(mutation), mutation.value);
  // A UTF-16 code unit takes at most three bytes.
  const fits = HEADER_BYTES + 3 * text.length <= scratch.length;
  const buffer = fits ? scratch : Buffer.allocUnsafe(HEADER_BYTES + Buffer.byteLength(text));
  const end = HEADER_BYTES + buffer.write(text, HEADER_BYTES);
  buffer.writeUInt32LE(end - HEADER_BYTES, 0);
  buffer.writeUInt32LE(crc32(buffer.subarray(HEADER_BYTES, end)), 4);
  return buffer.subarray(0, end);
}

function endOfRecord(file: Buffer, start: number): number {
  return start + HEADER_BYTES > file.length ? Infinity : start + HEADER_BYTES + file.readUInt32LE(start);
}

/** The text of the record that begins at `start`, or undefined if no whole record does. */
function textAt(file: Buffer, start: number): Buffer | undefined {
  const end = endOfRecord(file, start);
  if (end > file.length) return undefined;
  const text = file.subarray(start + HEADER_BYTES, end);
  // A power cut can leave zeros at the end of a file, and those would pass for empty records.
  return text.length > 0 && crc32(text) === file.readUInt32LE(start + 4) ? text : undefined;
}

async function syncFolder(folder: string): Promise<void> {
  // Windows cannot sync a folder.
  if (process.platform === "win32") return;
  const handle = await open(folder, "r");
  await handle.sync().finally(() => handle.close());
}
