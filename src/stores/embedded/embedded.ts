import { readdir, rm, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { type ChainedBatch, ClassicLevel } from "classic-level";
import { messageOf, UserError } from "../../core/errors.ts";
import {
  type Mutation,
  type PartitionRow,
  type Range,
  type Row,
  type RowKey,
  type Scan,
  type Store,
  StoreUnavailable,
  type Table,
} from "../../core/store.ts";
import { Batcher } from "../../util/batcher.ts";
import { boundsOf, flatKey, rowAt, tableBounds } from "../flat-keys.ts";
import { LISTED_TABLES, scanListed, updateListings } from "./listings.ts";
import { Reclaimer } from "./reclaimer.ts";
import { rewriteFiles, UNUSED_KEY } from "./rewrite.ts";
import { parseTableFiles, type Span, type TableFile } from "./table-files.ts";

const WRITE_BUFFER_BYTES = 64 * 2 ** 20;
const WALK_PAGE_ROWS = 1000;
const READ_AHEAD_BYTES = 2 ** 20;
/** Up to this many point reads run on the main thread, where they cost less than a trip to LevelDB's threads. */
const MAX_INLINE_GETS = 128;
const REOPEN_INTERVAL_MS = 500;
/**
 * Opening LevelDB writes its logs out as table files. If that fails for lack of room, the store cannot even be read.
 */
const ROOM_TO_REOPEN_BYTES = 8 * 2 ** 20;
const AS_BYTES = { keyEncoding: "buffer" };

interface PendingWrite {
  mutations: Mutation[];
  /**
   * The mutations are written only if this returns true. `current` also sees the earlier conditional writes of the
   * batch.
   */
  condition?: (current: (key: RowKey) => string | undefined) => boolean;
  /** If set, the database is closed and opened again before the batch is written. */
  reopens?: boolean;
  /** LevelDB keys to write again with the values that they have. See rewrite.ts. */
  touches?: Buffer[];
}

/** A store in one LevelDB folder. All writes go through one queue, and writes that wait together share a sync. */
export class EmbeddedStore implements Store {
  readonly #db: ClassicLevel;
  readonly #commits = new Batcher<PendingWrite>((writes) => this.#commit(writes));
  readonly #reclaimer = new Reclaimer({
    eventBytes: () => {
      const { gte, lt } = tableBounds("events");
      return this.#read(() => this.#db.approximateSize(gte, lt));
    },
    rewrite: () => this.#rewrite(),
  });
  /**
   * Set after a failed write, until the database has been reopened. LevelDB's log may end in half a record, and any
   * records written after that would be lost at the next recovery.
   */
  #fault: { cause: unknown; retryAt: number } | undefined;
  #faultCount = 0;
  #reopening: Promise<void> | undefined;
  #isClosed = false;
  readonly #reads = new Set<Promise<unknown>>();

  private constructor(db: ClassicLevel) {
    this.#db = db;
  }

  static async open(folder: string): Promise<EmbeddedStore> {
    const db = new ClassicLevel(folder, {
      writeBufferSize: WRITE_BUFFER_BYTES,
      maxFileSize: 8 * 2 ** 20,
      blockSize: 8 * 2 ** 10,
      cacheSize: 32 * 2 ** 20,
    });
    try {
      await db.open();
    } catch (error) {
      const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
      throw new UserError(
        cause?.code === "LEVEL_LOCKED"
          ? `Another Backstitch server is using ${folder}. Stop it, or give this one its own folder with --data.`
          : `Cannot open the store in ${folder}: ${messageOf(cause ?? error)}`,
      );
    }
    return new EmbeddedStore(db);
  }

  write(mutations: Mutation[]): Promise<void> {
    return this.#commits.submit({ mutations });
  }

  async compareAndSet(
    key: RowKey,
    expected: string | undefined,
    value: string | undefined,
  ): Promise<boolean> {
    let matched = false;
    await this.#commits.submit({
      mutations: [{ ...key, value }],
      condition(current) {
        matched = current(key) === expected;
        return matched;
      },
    });
    return matched;
  }

  get(keys: RowKey[]): Promise<(string | undefined)[]> {
    return keys.length > MAX_INLINE_GETS
      ? this.#read(() => this.#db.getMany(keys.map(flatKey)))
      : this.#readNow(() => keys.map(this.#getNow));
  }

  async scan(scans: Scan[]): Promise<Row[][]> {
    const listed = await this.#readNow(() => scans.map((scan) => scanListed(this.#db, scan, this.#getNow)));
    if (!listed.includes(undefined)) return listed as Row[][];
    return this.#read(() => Promise.all(scans.map((scan, index) => listed[index] ?? this.#scan(scan))));
  }

  async deleteRange(range: Range): Promise<void> {
    const { table, partition } = range;
    let rest = range;
    for (;;) {
      const page = { ...boundsOf(rest), limit: WALK_PAGE_ROWS };
      const encodedKeys = await this.#read(() => this.#db.keys(page).all());
      const keys = encodedKeys.map((encoded) => encoded.slice(partition.length + 2));
      if (keys.length > 0) await this.write(keys.map((key) => ({ table, partition, key, value: undefined })));
      if (keys.length < WALK_PAGE_ROWS) return;
      rest = { ...range, after: keys.at(-1) as string };
    }
  }

  async *walk(table: Table): AsyncIterable<PartitionRow[]> {
    for (let after: string | undefined; ; ) {
      const entries = await this.#read(async () => {
        const iterator = this.#db.iterator({
          ...tableBounds(table, after),
          fillCache: false,
          highWaterMarkBytes: READ_AHEAD_BYTES,
        });
        return iterator.nextv(WALK_PAGE_ROWS).finally(() => iterator.close());
      });
      const last = entries.at(-1);
      if (!last) return;
      after = last[0];
      yield entries.map(([encoded, value]) => rowAt(encoded, value));
    }
  }

  async scrub(): Promise<number> {
    await this.#reclaimer.reclaim();
    return (await this.#tableFiles()).reduce((total, { bytes }) => total + bytes, 0);
  }

  async close(): Promise<void> {
    await this.#commits.idle();
    this.#isClosed = true;
    await this.#reclaimer.close();
    await this.#db.close();
  }

  async #rewrite(): Promise<void> {
    // A compaction keeps the rows that a read under way can still see.
    await Promise.allSettled(this.#reads);
    await rewriteFiles({
      files: () => this.#tableFiles(),
      touch: (touches) => this.#commits.submit({ mutations: [], touches }),
      compact: (span) => this.#compact(span),
    });
    // LevelDB's MANIFEST and LOG files quote keys, which may name an erased person. Reopening replaces both files.
    await this.#commits.submit({ mutations: [], reopens: true });
    await rm(join(this.#db.location, "LOG.old"), { force: true });
  }

  /**
   * LevelDB does not report a failed compaction, but it refuses every write after one. So a write is the test of
   * success.
   */
  async #compact({ first, last }: Span): Promise<void> {
    const faultsBefore = this.#faultCount;
    await this.#read(() => this.#db.compactRange(first, last, AS_BYTES));
    await this.#commits.submit({ mutations: [], touches: [UNUSED_KEY] });
    // Another write may have met the failure first, and had the database reopened.
    if (this.#faultCount > faultsBefore) throw cannotWrite("a write failed during a compaction");
  }

  #tableFiles(): Promise<TableFile[]> {
    return this.#readNow(() => parseTableFiles(this.#db.getProperty("leveldb.sstables")));
  }

  async #scan(scan: Scan): Promise<Row[]> {
    const { limit, partition } = scan;
    const options = { ...boundsOf(scan), limit, highWaterMarkBytes: READ_AHEAD_BYTES };
    const entries = await this.#db.iterator(options).all();
    return entries.map(([encoded, value]) => ({ key: encoded.slice(partition.length + 2), value }));
  }

  readonly #getNow = (key: RowKey): string | undefined => {
    const encoded = flatKey(key);
    // For text keys getSync reuses a buffer, and can cut a key short inside a multi-byte character.
    const isAscii = Buffer.byteLength(encoded) === encoded.length;
    return isAscii ? this.#db.getSync(encoded) : this.#db.getSync(Buffer.from(encoded), AS_BYTES);
  };

  async #readNow<Result>(read: () => Result): Promise<Result> {
    if (this.#reopening || this.#fault) return this.#read(async () => read());
    try {
      return read();
    } catch (cause) {
      throw cannotRead(cause);
    }
  }

  async #read<Result>(read: () => Promise<Result>): Promise<Result> {
    try {
      if (this.#reopening) await this.#reopening;
      // The last attempt to reopen failed. Only a write tries again, and a quiet server may get none.
      if (this.#fault && this.#db.status === "closed") await this.write([]);
      const reading = read();
      this.#reads.add(reading);
      return await reading.finally(() => this.#reads.delete(reading));
    } catch (cause) {
      throw cannotRead(cause);
    }
  }

  async #commit(writes: PendingWrite[]): Promise<void> {
    if (this.#isClosed) throw cannotWrite("it is closed");
    if (this.#fault && performance.now() < this.#fault.retryAt) throw cannotWrite(this.#fault.cause);
    try {
      if (this.#fault || writes.some(({ reopens }) => reopens)) await this.#reopen();
      const batch = this.#db.batch();
      // These come first, so that a change to the same key in this batch stands.
      for (const { touches } of writes) if (touches) await this.#touch(touches, batch);
      const justSet = new Map<string, string | undefined>();
      const current = (key: RowKey): string | undefined =>
        justSet.has(flatKey(key)) ? justSet.get(flatKey(key)) : this.#getNow(key);
      const listed: Mutation[] = [];
      for (const { mutations, condition } of writes) {
        if (condition && !condition(current)) continue;
        for (const mutation of mutations) {
          if (mutation.value === undefined) batch.del(flatKey(mutation));
          else batch.put(flatKey(mutation), mutation.value);
          if (LISTED_TABLES.includes(mutation.table)) listed.push(mutation);
          if (mutation.isRewrite)
            this.#reclaimer.notePurged((current(mutation)?.length ?? 0) - (mutation.value?.length ?? 0));
          if (condition) justSet.set(flatKey(mutation), mutation.value);
        }
      }
      if (listed.length > 0) await updateListings(this.#db, listed, batch);
      await batch.write({ sync: true });
    } catch (cause) {
      this.#faultCount++;
      this.#fault = { cause, retryAt: performance.now() + REOPEN_INTERVAL_MS };
      throw cannotWrite(cause);
    }
  }

  async #touch(keys: Buffer[], batch: ChainedBatch<ClassicLevel, string, string>): Promise<void> {
    const values = await this.#db.getMany<Buffer, string>(keys, { ...AS_BYTES, fillCache: false });
    for (const [index, key] of keys.entries()) {
      const value = values[index];
      if (value === undefined) batch.del(key, AS_BYTES);
      else batch.put(key, value, AS_BYTES);
    }
  }

  /** Closes and opens the database. LevelDB then recovers its log as it does after a crash, and starts a new one. */
  async #reopen(): Promise<void> {
    const { bavail, bsize } = await statfs(this.#db.location);
    if (bavail * bsize < ROOM_TO_REOPEN_BYTES + (await this.#logBytes())) throw new Error("the disk is full");
    this.#reopening = this.#untilUnread()
      .then(() => this.#db.close())
      .then(() => this.#db.open());
    await this.#reopening.finally(() => {
      this.#reopening = undefined;
    });
    this.#fault = undefined;
  }

  async #untilUnread(): Promise<void> {
    while (this.#reads.size > 0) await Promise.allSettled(this.#reads);
  }

  async #logBytes(): Promise<number> {
    const logs = (await readdir(this.#db.location)).filter((name) => name.endsWith(".log"));
    const stats = await Promise.all(logs.map((name) => stat(join(this.#db.location, name))));
    return stats.reduce((total, { size }) => total + size, 0);
  }
}

function cannotRead(cause: unknown): StoreUnavailable {
  return new StoreUnavailable(`The store cannot be read: ${messageOf(cause)}`, { cause });
}

function cannotWrite(cause: unknown): StoreUnavailable {
  return new StoreUnavailable(`The store cannot write: ${messageOf(cause)}`, { cause });
}
