import type { Mutation, Table } from "../../core/store.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { flatKey } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import type { Entry } from "./entries.ts";
import type { Memtable } from "./memtable.ts";
import type { PageReader, StoredHead } from "./page-reader.ts";
import { type PageSizes, PageWriter } from "./page-writer.ts";
import { PAGED_TABLES } from "./pages.ts";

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
      if (PAGED_TABLES.has(table)) await this.#writePaged(table, partitions);
      else await this.#writePlain(table, partitions);
    }
  }

  /** Writes rows of tables that are not paged, in one batch. */
  writeThrough(mutations: Mutation[]): Promise<void> {
    return this.#db.write(mutations.map((mutation) => ({ key: flatKey(mutation), value: mutation.value })));
  }

  async #writePlain(table: Table, partitions: Map<string, Entry[]>): Promise<void> {
    const batch: Entry[] = [];
    for (const [partition, changes] of partitions) {
      for (const { key, value } of changes) {
        batch.push({ key: flatKey({ table, partition, key }), value });
        if (batch.length >= this.#sizes.batchRows) await this.#db.write(batch.splice(0));
      }
    }
    if (batch.length > 0) await this.#db.write(batch);
  }

  async #writePaged(table: Table, partitions: Map<string, Entry[]>): Promise<void> {
    const names = [...partitions.keys()];
    while (names.length > 0) {
      const ranges = names.splice(-this.#sizes.batchPartitions).map((partition) => ({ table, partition }));
      const heads = await this.#db.read(() => this.#pages.storedHeads(ranges));
      const writer = new PageWriter(this.#db, this.#pages, this.#sizes);
      for (const [index, range] of ranges.entries()) {
        const changes = partitions.get(range.partition) as Entry[];
        const reading = writer.change(range, heads[index] as StoredHead, changes);
        if (reading) await reading;
        if (shouldYield()) await yieldToOthers();
      }
      if (writer.batch.length > 0) await this.#db.write(writer.batch);
      this.purgedCharacters += writer.purgedCharacters;
    }
  }
}
