import type { Mutation, Table } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { flatKey } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import type { Entry } from "./entries.ts";
import type { Memtable } from "./memtable.ts";
import type { PageReader, StoredHead } from "./page-reader.ts";
import { type PageSizes, PageWriter } from "./page-writer.ts";
import { PAGED_TABLES } from "./pages.ts";
import type { Records } from "./records.ts";

/** A partition's name, and the positions of its changes. */
type Partition = [name: string, positions: number[]];

export interface CheckpointSizes extends PageSizes {
  /** How many partitions of a paged table go in one batch. */
  batchPartitions: number;
  /** How many rows of the other tables go in one batch. */
  batchRows: number;
}

/**
 * Writes memtables to LevelDB, in short slices of the main thread's time. A checkpoint takes many batches, so a crash
 * can leave it half done. That is harmless: each partition is sound after every batch, and the same changes can be
 * made again.
 */
export class Checkpointer {
  /** By how many characters all checkpoints so far have shrunk the stored events. */
  purgedCharacters = 0;
  readonly #db: Database;
  readonly #pages: PageReader;
  readonly #sizes: CheckpointSizes;

  constructor(db: Database, pages: PageReader, sizes: CheckpointSizes) {
    this.#db = db;
    this.#pages = pages;
    this.#sizes = sizes;
  }

  /** Resolves once LevelDB has synced all of the changes. No other checkpoint may be under way. */
  async write(memtable: Memtable): Promise<void> {
    // A batch that failed may yet land, and it must do so before the heads are read.
    await this.#db.recover();
    for (const [table, partitions] of memtable.tables) {
      if (PAGED_TABLES.has(table)) await this.#writePaged(table, inOrder(partitions), memtable.records);
      else await this.#writePlain(table, inOrder(partitions), memtable.records);
    }
  }

  /** Writes rows of tables that are not paged, in one batch. */
  writeThrough(mutations: Mutation[]): Promise<void> {
    return this.#db.write(mutations.map((mutation) => ({ key: flatKey(mutation), value: mutation.value })));
  }

  async #writePlain(table: Table, partitions: Iterable<Partition>, records: Records): Promise<void> {
    const batch: Entry[] = [];
    for (const [partition, positions] of partitions) {
      for (const at of positions) {
        const { key, value } = records.entryAt(at);
        batch.push({ key: flatKey({ table, partition, key }), value });
        if (batch.length >= this.#sizes.batchRows) await this.#db.write(batch.splice(0));
      }
    }
    if (batch.length > 0) await this.#db.write(batch);
  }

  async #writePaged(table: Table, partitions: Iterable<Partition>, records: Records): Promise<void> {
    const some: Partition[] = [];
    for (const partition of partitions)
      if (some.push(partition) >= this.#sizes.batchPartitions)
        await this.#writePartitions(table, some.splice(0), records);
    if (some.length > 0) await this.#writePartitions(table, some, records);
  }

  /** Changes some partitions of a paged table in one batch. */
  async #writePartitions(table: Table, partitions: Partition[], records: Records): Promise<void> {
    const ranges = partitions.map(([partition]) => ({ table, partition }));
    const heads = await this.#db.read(() => this.#pages.storedHeads(ranges));
    const writer = new PageWriter(this.#db, this.#pages, this.#sizes);
    for (const [index, [partition, positions]] of partitions.entries()) {
      const changes = positions.map((at) => records.entryAt(at));
      const reading = writer.change({ table, partition }, heads[index] as StoredHead, changes);
      if (reading) await reading;
      if (shouldYield()) await yieldToOthers();
    }
    await this.#db.write(writer.batch);
    this.purgedCharacters += writer.purgedCharacters;
  }
}

/**
 * LevelDB reads and writes keys much faster in order. Names are mostly hashes, so they are sorted in small groups by
 * their first characters, and no one sort holds up the thread.
 */
function* inOrder(partitions: Map<string, number[]>): Generator<Partition> {
  const groups = groupBy(partitions.keys(), (name) => name.slice(0, 2));
  for (const start of [...groups.keys()].sort())
    for (const name of (groups.get(start) as string[]).sort()) yield [name, partitions.get(name) as number[]];
}
