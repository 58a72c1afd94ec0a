import type { Mutation } from "../../core/store.ts";
import type { Checkpointer } from "./checkpoint.ts";
import { CommitLog } from "./commit-log.ts";
import { cannotWrite, Fault } from "./failures.ts";
import { Memtable } from "./memtable.ts";
import { Records } from "./records.ts";

/** Room for the record that takes a log past its limit. Only a larger one makes the log's buffer grow. */
const LAST_RECORD_BYTES = 2 * 2 ** 20;

/** A generation is full, and is checkpointed, when it reaches either of these. */
export interface GenerationSizes {
  logBytes: number;
  memtableRows: number;
}

/** One file of the commit log, and the same changes in memory. */
interface Generation {
  log: CommitLog;
  memtable: Memtable;
}

/**
 * The writes that are not yet in LevelDB. Commits go to the open generation. When that is full it is sealed, and a
 * checkpoint writes it to LevelDB while commits go on in the next one.
 */
export class RecentWrites {
  /** The memtable of each generation, newest first. The list is replaced and never changed, so a read may keep it. */
  memtables: Memtable[] = [];
  readonly #folder: string;
  readonly #checkpointer: Checkpointer;
  readonly #sizes: GenerationSizes;
  #open: Generation | undefined;
  /** Oldest first. */
  readonly #sealed: Generation[] = [];
  #lastLogNumber = 0;
  #lastCheckpoint: Promise<void> = Promise.resolve();
  #logFault: Fault | undefined;

  constructor(folder: string, checkpointer: Checkpointer, sizes: GenerationSizes) {
    this.#folder = folder;
    this.#checkpointer = checkpointer;
    this.#sizes = sizes;
  }

  /** Reads the logs that an earlier process left, and begins to checkpoint them. */
  async recover(): Promise<void> {
    for (const log of await CommitLog.leftIn(this.#folder)) {
      const records = new Records(await log.read());
      const memtable = new Memtable(records);
      while (records.hasNext()) memtable.acceptRecord();
      if (records.hasOneAfterNext())
        throw new Error(`${log.path} is damaged at byte ${records.length}. Restore a backup.`);
      this.#sealed.push({ log, memtable });
      this.memtables = [memtable, ...this.memtables];
      this.#lastLogNumber = log.number;
    }
    this.#checkpointInBackground();
  }

  /** Makes the mutations durable, and only then lets reads see them. No other commit may be under way. */
  async commit(mutations: Mutation[]): Promise<void> {
    // An earlier version knows nothing of the commit log. It refuses a store by the format number in a row of `meta`,
    // which the engine sets before it writes to any other table. So until then, writes go straight to LevelDB.
    if (this.#lastLogNumber === 0 && mutations.every(({ table }) => table === "meta"))
      return this.#checkpointer.writeThrough(mutations);
    this.#logFault?.throwIfRecent();
    // Commits wait here if they outrun the checkpoints. That bounds memory, and the time to start after a crash.
    if (this.#sealed.length > 1 || this.#isFull()) await this.checkpointSealed();
    if (this.#isFull()) {
      this.seal();
      this.#checkpointInBackground();
    }
    const { log, memtable } = this.#open ?? this.#openGeneration();
    const record = memtable.records.stage(mutations);
    try {
      await log.append(record);
    } catch (cause) {
      this.#logFault = new Fault(cause);
      throw this.#logFault.error;
    }
    this.#logFault = undefined;
    memtable.acceptRecord(mutations);
  }

  /** Ends the open generation. No commit may be under way. */
  seal(): void {
    if (this.#open) this.#sealed.push(this.#open);
    this.#open = undefined;
  }

  /** Resolves once the generations that are sealed now are in LevelDB, and their logs are gone. */
  checkpointSealed(): Promise<void> {
    const due = [...this.#sealed];
    const done = this.#lastCheckpoint.then(async () => {
      for (const generation of due) if (this.#sealed.includes(generation)) await this.#checkpoint(generation);
    });
    this.#lastCheckpoint = done.catch(() => {});
    return done;
  }

  /** Leaves on the disk any log that has not been checkpointed. */
  async close(): Promise<void> {
    this.seal();
    await this.#lastCheckpoint;
    for (const { log } of this.#sealed) await log.close();
  }

  #isFull(): boolean {
    if (!this.#open) return false;
    const { records, rowCount } = this.#open.memtable;
    return records.length >= this.#sizes.logBytes || rowCount >= this.#sizes.memtableRows;
  }

  #openGeneration(): Generation {
    const records = new Records(Buffer.allocUnsafeSlow(this.#sizes.logBytes + LAST_RECORD_BYTES));
    this.#open = { log: new CommitLog(this.#folder, ++this.#lastLogNumber), memtable: new Memtable(records) };
    this.memtables = [this.#open.memtable, ...this.memtables];
    return this.#open;
  }

  #checkpointInBackground(): void {
    // A checkpoint that fails is tried again when the next generation is full, and that commit gets the error.
    this.checkpointSealed().catch(() => {});
  }

  async #checkpoint({ log, memtable }: Generation): Promise<void> {
    try {
      await this.#checkpointer.write(memtable);
      await log.remove();
    } catch (cause) {
      throw cannotWrite(cause);
    }
    this.#sealed.shift();
    this.memtables = this.memtables.slice(0, -1);
  }
}
