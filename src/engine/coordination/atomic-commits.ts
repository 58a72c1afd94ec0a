import type { Mutation, Row } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { endOf, type SequenceId, type SequenceIds } from "../storage/sequence-ids.ts";
import type { MutationWriter } from "../storage/tables.ts";
import type { WorkEntry } from "../storage/work-item.ts";
import { WorkRow, workRow } from "../storage/work-table.ts";
import type { CommitContent, Commits } from "./commits.ts";

const REMEMBERED_ITEMS = 1000;

/** A single server's commits. Each is one atomic write, so rows become visible in the order of their sequence ids. */
export class AtomicCommits implements Commits {
  logVersion = 0;
  readonly #store: MutationWriter;
  readonly #sequenceIds: SequenceIds;
  /**
   * Entries are dropped from the store as soon as they are done, so the latest ones are kept here. They are kept as
   * text, which costs the garbage collector far less than their items would.
   */
  readonly #latest: { row: WorkRow; items: number }[] = [];
  #latestItems = 0;
  #lastWritten: SequenceId = "";
  #visibleThrough: SequenceId;

  constructor(store: MutationWriter, sequenceIds: SequenceIds) {
    this.#store = store;
    this.#sequenceIds = sequenceIds;
    this.#visibleThrough = sequenceIds.next();
  }

  async write({ sequenceId, rows, items, vocabulary }: CommitContent): Promise<boolean> {
    const row = await this.#writeWithEntry(rows, { sequenceId, items, vocabulary });
    if (row) this.#remember(new WorkRow(row as Row), items.length);
    return true;
  }

  async post(entry: WorkEntry): Promise<boolean> {
    await this.#writeWithEntry([], entry);
    return true;
  }

  writeUnlogged(rows: Mutation[]): Promise<void> {
    return this.#store.write([...rows, this.#sequenceIds.record()]);
  }

  async idle(): Promise<void> {}

  visibleThrough(): SequenceId {
    return this.#visibleThrough;
  }

  async latestEntries(after: SequenceId): Promise<WorkEntry[]> {
    return this.#latest.flatMap(({ row }) => (row.sequenceId > after ? row.entry() : [])).reverse();
  }

  dropLine(through: SequenceId): SequenceId {
    return through && `${through}!`;
  }

  async #writeWithEntry(rows: Mutation[], entry: WorkEntry): Promise<Mutation | undefined> {
    assert(
      entry.sequenceId > this.#lastWritten,
      "a single server writes entries in the order of their sequence ids",
    );
    this.#lastWritten = entry.sequenceId;
    const entryRows = entry.items.length > 0 ? [workRow(0, entry)] : [];
    try {
      await this.#store.write([...rows, ...entryRows, this.#sequenceIds.record()]);
      this.#visibleThrough = endOf(entry.sequenceId);
      return entryRows[0];
    } finally {
      // A write that fails may have landed all the same.
      this.logVersion++;
    }
  }

  #remember(row: WorkRow, items: number): void {
    this.#latest.push({ row, items });
    this.#latestItems += items;
    while (this.#latestItems - (this.#latest[0]?.items ?? 0) >= REMEMBERED_ITEMS)
      this.#latestItems -= this.#latest.shift()?.items ?? 0;
  }
}
