import { readdir, rm, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { type ChainedBatch, ClassicLevel, type Iterator, type Snapshot } from "classic-level";
import type { Bounds } from "../flat-keys.ts";
import type { Entry } from "./entries.ts";
import { cannotRead, cannotWrite, Fault } from "./failures.ts";
import { LAST_KEY, rewriteFiles, UNUSED_KEY } from "./rewrite.ts";
import { parseTableFiles, type Span, type TableFile } from "./table-files.ts";

/**
 * Keys are hashes, so every flush overlaps the whole store, and reads soon make LevelDB merge it with the older files.
 * A larger buffer means fewer of those merges. LevelDB holds up to two buffers in memory.
 */
const WRITE_BUFFER_BYTES = 48 * 2 ** 20;
const READ_AHEAD_BYTES = 2 ** 20;
/**
 * Opening LevelDB writes its logs out as table files. If that fails for lack of room, the store cannot even be read.
 */
const ROOM_TO_REOPEN_BYTES = 8 * 2 ** 20;
const LEVELDB_LOG = /^\d+\.log$/;
const AS_BYTES = { keyEncoding: "buffer" };

type Batch = ChainedBatch<ClassicLevel, string, string>;

export interface IteratorOptions extends Bounds {
  limit?: number;
  reverse?: boolean;
  values?: boolean;
  fillCache?: boolean;
  highWaterMarkBytes?: number;
}

/**
 * LevelDB, with one write at a time, and reopened after a write has failed. Call `getNow`, `getMany` and `iterator`
 * only inside `read`, which keeps the database open for them.
 */
export class Database {
  /** Goes up whenever reads may begin to give other answers. */
  version = 0;
  readonly #db: ClassicLevel;
  /**
   * Set after a failed write, until the database has been reopened. LevelDB's log may end in half a record, and any
   * records written after that would be lost at the next recovery.
   */
  #fault: Fault | undefined;
  #faultCount = 0;
  #lastWrite: Promise<unknown> = Promise.resolve();
  /**
   * A batch lands on another thread, at any instant. Meanwhile `getNow` uses a snapshot from before it, so that all
   * its calls in one turn of the event loop agree.
   */
  #beforeBatch: { snapshot: Snapshot } | undefined;
  #reopening: Promise<void> | undefined;
  #isClosed = false;
  readonly #reads = new Set<Promise<unknown>>();

  private constructor(db: ClassicLevel) {
    this.#db = db;
  }

  static async open(folder: string): Promise<Database> {
    const db = new ClassicLevel(folder, {
      writeBufferSize: WRITE_BUFFER_BYTES,
      maxFileSize: 8 * 2 ** 20,
      blockSize: 8 * 2 ** 10,
      cacheSize: 32 * 2 ** 20,
    });
    await db.open();
    return new Database(db);
  }

  /** Runs `read` as soon as the database is open, which is nearly always at once. Calls must not be nested. */
  async read<Result>(read: () => Result | Promise<Result>): Promise<Result> {
    try {
      // The last attempt to reopen failed. Only a checkpoint tries again, and a quiet server may make none.
      if (this.#fault && !this.#reopening && this.#db.status === "closed") await this.recover();
      while (this.#reopening) await this.#reopening;
      const result = read();
      if (!(result instanceof Promise)) return result;
      this.#reads.add(result);
      return await result.finally(() => this.#reads.delete(result));
    } catch (cause) {
      throw cannotRead(cause);
    }
  }

  /** Reads on the main thread, which for a few keys costs less than a trip to LevelDB's threads. */
  getNow(key: string): string | undefined {
    const before = this.#beforeBatch;
    // For text keys getSync reuses a buffer, and can cut a key short inside a multi-byte character.
    if (Buffer.byteLength(key) !== key.length)
      return this.#db.getSync(Buffer.from(key), { ...AS_BYTES, ...before });
    return before ? this.#db.getSync(key, before) : this.#db.getSync(key);
  }

  getMany(keys: string[]): Promise<(string | undefined)[]> {
    return this.#db.getMany(keys);
  }

  iterator(options: IteratorOptions): Iterator<ClassicLevel, string, string> {
    return this.#db.iterator({ highWaterMarkBytes: READ_AHEAD_BYTES, ...options });
  }

  /** Writes the entries atomically, and syncs them. */
  write(entries: Entry[]): Promise<void> {
    return this.writeAll(async (add) => entries.forEach(add));
  }

  /**
   * The same, for the entries that `fill` adds once it is this write's turn. Each is handed to LevelDB at once, since
   * entries that waited as strings would be copied by the garbage collector.
   */
  writeAll(fill: (add: (entry: Entry) => void) => Promise<void>): Promise<void> {
    return this.#writeBatch((batch) =>
      fill(({ key, value }) => (value === undefined ? batch.del(key) : batch.put(key, value))),
    );
  }

  /** Reopens the database if a write has failed. That write may then turn out to have landed. */
  recover(): Promise<void> {
    return this.#inTurn(async () => {});
  }

  /** Replaces every file, so that none holds a row that was deleted or overwritten before the call. */
  async rewrite(): Promise<void> {
    // A compaction keeps the rows that a read under way can still see.
    await Promise.allSettled(this.#reads);
    await this.write([{ key: LAST_KEY, value: "" }]);
    await rewriteFiles({
      files: () => this.tableFiles(),
      touch: (keys) => this.#touch(keys),
      compact: (span) => this.#compact(span),
    });
    // LevelDB's MANIFEST and LOG files quote keys, which may name an erased person. Reopening replaces both files.
    await this.#inTurn(() => this.#reopen());
    await rm(join(this.#db.location, "LOG.old"), { force: true });
  }

  tableFiles(): Promise<TableFile[]> {
    return this.read(() => parseTableFiles(this.#db.getProperty("leveldb.sstables")));
  }

  /** About how much of the table files the range takes up. */
  bytesIn({ gte, lt }: Bounds): Promise<number> {
    return this.read(() => this.#db.approximateSize(gte, lt));
  }

  /** Makes a rewrite that is under way fail at its next step. */
  refuseWrites(): void {
    this.#isClosed = true;
  }

  async close(): Promise<void> {
    this.refuseWrites();
    await this.#lastWrite;
    await this.#db.close();
  }

  #touch(keys: Buffer[]): Promise<void> {
    return this.#writeBatch(async (batch) => {
      const values = await this.#db.getMany<Buffer, string>(keys, { ...AS_BYTES, fillCache: false });
      for (const [index, key] of keys.entries()) {
        const value = values[index];
        if (value === undefined) batch.del(key, AS_BYTES);
        else batch.put(key, value, AS_BYTES);
      }
    });
  }

  /**
   * LevelDB does not report a failed compaction, but it refuses every write after one. So a write is the test of
   * success.
   */
  async #compact({ first, last }: Span): Promise<void> {
    const faultsBefore = this.#faultCount;
    await this.read(() => this.#db.compactRange(first, last, AS_BYTES));
    await this.#touch([UNUSED_KEY]);
    // Another write may have met the failure first, and had the database reopened.
    if (this.#faultCount > faultsBefore) throw cannotWrite("a write failed during a compaction");
  }

  #writeBatch(fill: (batch: Batch) => Promise<void>): Promise<void> {
    return this.#inTurn(async () => {
      const batch = this.#db.batch();
      await fill(batch);
      const snapshot = this.#db.snapshot();
      this.#beforeBatch = { snapshot };
      try {
        await batch.write({ sync: true });
      } finally {
        this.#beforeBatch = undefined;
        this.version++;
        await snapshot.close();
      }
    });
  }

  /** Runs a write after those that came earlier. */
  #inTurn(write: () => Promise<void>): Promise<void> {
    const written = this.#lastWrite.then(async () => {
      if (this.#isClosed) throw cannotWrite("it is closed");
      this.#fault?.throwIfRecent();
      try {
        if (this.#fault) await this.#reopen();
        await write();
      } catch (cause) {
        this.#faultCount++;
        this.#fault = new Fault(cause);
        throw this.#fault.error;
      }
    });
    this.#lastWrite = written.catch(() => {});
    return written;
  }

  /** Closes and opens the database. LevelDB then recovers its log as it does after a crash, and starts a new one. */
  async #reopen(): Promise<void> {
    const { bavail, bsize } = await statfs(this.#db.location);
    if (bavail * bsize < ROOM_TO_REOPEN_BYTES + (await this.#logBytes())) throw new Error("the disk is full");
    this.#reopening = this.#untilUnread()
      .then(() => this.#db.close())
      .then(() => this.#db.open())
      .finally(() => {
        this.#reopening = undefined;
        this.version++;
      });
    await this.#reopening;
    this.#fault = undefined;
  }

  async #untilUnread(): Promise<void> {
    while (this.#reads.size > 0) await Promise.allSettled(this.#reads);
  }

  async #logBytes(): Promise<number> {
    const logs = (await readdir(this.#db.location)).filter((name) => LEVELDB_LOG.test(name));
    const stats = await Promise.all(logs.map((name) => stat(join(this.#db.location, name))));
    return stats.reduce((total, { size }) => total + size, 0);
  }
}
