import type { Mutation } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { endOf, type SequenceId, type SequenceIds } from "../storage/sequence-ids.ts";
import type { MutationWriter } from "../storage/tables.ts";
import type { WorkEntry } from "../storage/work-item.ts";
import { workRow } from "../storage/work-table.ts";
import type { CommitContent, Commits } from "./commits.ts";

const REMEMBERED_ITEMS = 1000;

/** A single server's commits. Each is one atomic write, so rows become visible in the order of their sequence ids. */
export class AtomicCommits implements Commits {
  logVersion = 0;
  readonly #store: MutationWriter;
  readonly #sequenceIds: SequenceIds;
  /** Entries are dropped from the store as soon as they are done, so the latest ones are kept here. */
  readonly #latest: WorkEntry[] = [];
  #latestItems = 0;
  #lastWritten: SequenceId = "";
  #visibleThrough: SequenceId;

  constructor(store: MutationWriter, sequenceIds: SequenceIds) {
    this.#store = store;
    this.#sequenceIds = sequenceIds;
    this.#visibleThrough = sequenceIds.next();
  }

  async write({ sequenceId, rows, items, vocabulary }: CommitContent): Promise<boolean> {
    await this.#writeWithEntry(rows, { sequenceId, items, vocabulary });
    if (items.length > 0) this.#remember({ sequenceId, items: items.slice(-REMEMBERED_ITEMS) });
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
    return this.#latest.filter(({ sequenceId }) => sequenceId > after).reverse();
  }

  dropLine(through: SequenceId): SequenceId {
    return through && `${through}!`;
  }

  async #writeWithEntry(rows: Mutation[], entry: WorkEntry): Promise<void> {
    assert(
      entry.sequenceId > this.#lastWritten,
      "a single server writes entries in the order of their sequence ids",
    );
    this.#lastWritten = entry.sequenceId;
    const entryRows = entry.items.length > 0 ? [workRow(0, entry)] : [];
    try {
      await this.#store.write([...rows, ...entryRows, this.#sequenceIds.record()]);
      this.#visibleThrough = endOf(entry.sequenceId);
    } finally {
      // A write that fails may have landed all the same.
      this.logVersion++;
    }
  }

  #remember(entry: WorkEntry): void {
    this.#latest.push(entry);
    this.#latestItems += entry.items.length;
    while (this.#latestItems > 2 * REMEMBERED_ITEMS)
      this.#latestItems -= this.#latest.shift()?.items.length ?? 0;
  }
}
