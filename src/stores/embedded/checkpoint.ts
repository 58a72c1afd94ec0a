import type { Mutation, Range, Table } from "../../core/store.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { flatKey } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import type { Entry } from "./entries.ts";
import type { Memtable } from "./memtable.ts";
import type { PageReader, StoredHead } from "./page-reader.ts";
import { type PageSizes, PageWriter } from "./page-writer.ts";
import { PAGED_TABLES } from "./pages.ts";
import type { PartitionIndex } from "./partition-index.ts";
import type { Records } from "./records.ts";

const BATCHES_AT_ONCE = 2;

export interface CheckpointSizes extends PageSizes {
  /** How many partitions of a paged table go in one batch. */
  batchPartitions: number;
  /** How many rows of the other tables go in one batch. */
  batchRows: number;
}

/**
 * Writes memtables to LevelDB, in short slices of the main thread's time. A checkpoint takes many batches, so a crash
 * can leave it half done. That is harmless: each partition is sound after every batch, and the same changes can be
 * made again. Keys go in order, since LevelDB then reads and writes them much faster.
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
      if (PAGED_TABLES.has(table)) await this.#writePaged(table, partitions, memtable.records);
      else await this.#writePlain(table, partitions, memtable.records);
    }
  }

  /** Writes rows of tables that are not paged, in one batch. */
  writeThrough(mutations: Mutation[]): Promise<void> {
    return this.#db.write(mutations.map((mutation) => ({ key: flatKey(mutation), value: mutation.value })));
  }

  async #writePlain(table: Table, partitions: PartitionIndex, records: Records): Promise<void> {
    const changes = changesIn(table, partitions, records);
    for (let next = changes.next(); !next.done; ) {
      await this.#db.writeAll(async (add) => {
        for (let rows = 0; !next.done && rows < this.#sizes.batchRows; rows++, next = changes.next()) {
          add(next.value);
          if (shouldYield()) await yieldToOthers();
        }
      });
    }
  }

  /** Batches have no partition in common, so the next one's heads can be read while one is being written. */
  async #writePaged(table: Table, partitions: PartitionIndex, records: Records): Promise<void> {
    const ranges = [...partitions.namesFrom("")].map((partition) => ({ table, partition }));
    await mapAtMost(groupsOf(ranges, this.#sizes.batchPartitions), BATCHES_AT_ONCE, (batch) =>
      this.#writePartitions(batch, partitions, records),
    );
  }

  /** Changes some partitions of a paged table in one batch. */
  async #writePartitions(ranges: Range[], partitions: PartitionIndex, records: Records): Promise<void> {
    const heads = await this.#db.read(() => this.#pages.storedHeads(ranges));
    let purgedCharacters = 0;
    await this.#db.writeAll(async (add) => {
      const writer = new PageWriter(this.#db, this.#pages, this.#sizes, add);
      for (const [index, range] of ranges.entries()) {
        const changes = (partitions.get(range.partition) ?? []).map((at) => records.entryAt(at));
        const reading = writer.change(range, heads[index] as StoredHead, changes);
        if (reading) await reading;
        if (shouldYield()) await yieldToOthers();
      }
      purgedCharacters = writer.purgedCharacters;
    });
    this.purgedCharacters += purgedCharacters;
  }
}

/** The changes to a table that is not paged, in order, under their flat keys. */
function* changesIn(table: Table, partitions: PartitionIndex, records: Records): Generator<Entry, undefined> {
  for (const partition of partitions.namesFrom("")) {
    for (const at of partitions.get(partition) ?? []) {
      const { key, value } = records.entryAt(at);
      yield { key: flatKey({ table, partition, key }), value };
    }
  }
}
