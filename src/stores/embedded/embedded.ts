import { messageOf, UserError } from "../../core/errors.ts";
import {
  type Mutation,
  type PartitionRow,
  type Range,
  type Row,
  type RowKey,
  type Scan,
  type Store,
  scanPages,
  type Table,
} from "../../core/store.ts";
import { Batcher } from "../../util/batcher.ts";
import { flatKey, tableBounds } from "../flat-keys.ts";
import { Checkpointer, type CheckpointSizes } from "./checkpoint.ts";
import { Database } from "./database.ts";
import { cannotWrite } from "./failures.ts";
import { hasListings } from "./listings.ts";
import { PageReader } from "./page-reader.ts";
import { Reader } from "./reader.ts";
import { type GenerationSizes, RecentWrites } from "./recent-writes.ts";
import { Reclaimer } from "./reclaimer.ts";
import { walkTable } from "./walk.ts";

/** These affect only speed and memory, and may differ each time that a store is opened. Tests make them tiny. */
export type Sizes = GenerationSizes & CheckpointSizes;

const DEFAULT_SIZES: Sizes = {
  // Twice this takes in events about 3% faster, but its longer checkpoints raise the p99 of webhooks by two thirds.
  logBytes: 16 * 2 ** 20,
  memtableRows: 100_000,
  batchPartitions: 500,
  batchRows: 2000,
  headCharacters: 2048,
  pageCharacters: 8192,
  listedPages: 64,
};
const DELETE_PAGE_ROWS = 1000;

interface PendingWrite {
  mutations: Mutation[];
  /** If set, the write has one mutation, which is made only if its row holds `expected`. */
  condition?: { expected: string | undefined; isMet: boolean };
  /** If set, the open generation is sealed before the commit. */
  seals?: boolean;
}

/**
 * A store in one folder: a commit log, the log's rows in memory, and LevelDB for all earlier rows. All writes go
 * through one queue, and writes that wait together share a sync. docs/embedded-store.md describes the design.
 */
export class EmbeddedStore implements Store {
  readonly #db: Database;
  readonly #recent: RecentWrites;
  readonly #reader: Reader;
  readonly #reclaimer: Reclaimer;
  readonly #commits = new Batcher<PendingWrite>((writes) => this.#commit(writes));
  #closing: Promise<void> | undefined;

  private constructor(folder: string, db: Database, pages: PageReader, sizes: Sizes) {
    const checkpointer = new Checkpointer(db, pages, sizes);
    this.#db = db;
    this.#recent = new RecentWrites(folder, checkpointer, sizes);
    this.#reader = new Reader(db, pages, this.#recent);
    this.#reclaimer = new Reclaimer({
      checkpoint: () => this.checkpoint(),
      purgedCharacters: () => checkpointer.purgedCharacters,
      eventBytes: () => db.bytesIn(tableBounds("events")),
      rewrite: () => db.rewrite(),
    });
  }

  static async open(folder: string, sizes: Partial<Sizes> = {}): Promise<EmbeddedStore> {
    let db: Database | undefined;
    try {
      // LevelDB locks the folder, and that guards the commit log too.
      db = await Database.open(folder);
      const pages = new PageReader(db, await hasListings(db));
      const store = new EmbeddedStore(folder, db, pages, { ...DEFAULT_SIZES, ...sizes });
      await store.#recent.recover();
      return store;
    } catch (error) {
      await db?.close();
      const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
      throw new UserError(
        cause?.code === "LEVEL_LOCKED"
          ? `Another Backstitch server is using ${folder}. Stop it, or give this one its own folder with --data.`
          : `Cannot open the store in ${folder}: ${messageOf(cause ?? error)}`,
      );
    }
  }

  write(mutations: Mutation[]): Promise<void> {
    return this.#submit({ mutations });
  }

  async compareAndSet(
    key: RowKey,
    expected: string | undefined,
    value: string | undefined,
  ): Promise<boolean> {
    const condition = { expected, isMet: false };
    await this.#submit({ mutations: [{ ...key, value }], condition });
    return condition.isMet;
  }

  get(keys: RowKey[]): Promise<(string | undefined)[]> {
    return this.#reader.get(keys);
  }

  scan(scans: Scan[]): Promise<Row[][]> {
    return this.#reader.scan(scans);
  }

  async deleteRange(range: Range): Promise<void> {
    const { table, partition } = range;
    for await (const rows of scanPages(this, range, DELETE_PAGE_ROWS))
      if (rows.length > 0)
        await this.write(rows.map(({ key }) => ({ table, partition, key, value: undefined })));
  }

  walk(table: Table): AsyncIterable<PartitionRow[]> {
    return walkTable(this.#db, this.#recent, table);
  }

  /** Moves every write so far to LevelDB, and deletes the commit logs that held them. */
  async checkpoint(): Promise<void> {
    // Commits would stop while two generations were sealed, so a checkpoint that is under way finishes first.
    await this.#recent.checkpointSealed();
    await this.#submit({ mutations: [], seals: true });
    await this.#recent.checkpointSealed();
  }

  async scrub(): Promise<number> {
    await this.#reclaimer.reclaim();
    return (await this.#db.tableFiles()).reduce((total, { bytes }) => total + bytes, 0);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    await this.#commits.idle();
    this.#recent.seal();
    // If this fails the logs stay, and the next start replays them.
    await this.#recent.checkpointSealed().catch(() => {});
    this.#db.refuseWrites();
    await this.#reclaimer.close();
    await this.#recent.close();
    await this.#db.close();
  }

  #submit(write: PendingWrite): Promise<void> {
    return this.#closing ? Promise.reject(cannotWrite("it is closed")) : this.#commits.submit(write);
  }

  async #commit(writes: PendingWrite[]): Promise<void> {
    if (writes.some(({ seals }) => seals)) this.#recent.seal();
    const conditional = writes.filter(({ condition }) => condition);
    if (conditional.length > 0) await this.#testConditions(conditional);
    const mutations: Mutation[] = [];
    for (const write of writes) {
      if (write.condition?.isMet === false) continue;
      for (const mutation of write.mutations) mutations.push(mutation);
    }
    if (mutations.length === 0) return;
    await this.#recent.commit(mutations);
    if (mutations.some(({ isRewrite }) => isRewrite)) this.#reclaimer.notePurged();
  }

  /** Each condition sees the earlier conditional writes of the same commit. */
  async #testConditions(writes: PendingWrite[]): Promise<void> {
    const rows = writes.map(({ mutations }) => mutations[0] as Mutation);
    const values = await this.get(rows);
    const current = new Map(rows.map((row, index) => [flatKey(row), values[index]]));
    for (const [index, row] of rows.entries()) {
      const condition = writes[index]?.condition;
      if (!condition || current.get(flatKey(row)) !== condition.expected) continue;
      condition.isMet = true;
      current.set(flatKey(row), row.value);
    }
  }
}
