import type { Store } from "../../core/store.ts";
import { type Range, type Row, scanOne, scanPages } from "../../core/store.ts";
import { Batcher } from "../../util/batcher.ts";
import { groupsOf, joined } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { Page, PageRequest } from "./page.ts";
import { newestFirst, type SequenceId, type SequenceIds } from "./sequence-ids.ts";

/** Old rows are deleted this many at a time, as one range. */
const TRIMMED_TOGETHER = 1000;
/** Few enough that reading them does not hold the thread for long. */
const PAGE_ROWS = 128;

export interface CappedLogParts {
  store: Store;
  sequenceIds: SequenceIds;
  coordinator: { checkReady(): void; resumePoint(): SequenceId };
}

/** A log of JSON values in which new values push out the oldest, so that it cannot fill the disk. */
export class CappedLog<Item> {
  readonly #parts: CappedLogParts;
  readonly #range: Range;
  readonly #kept: number;
  readonly #commits = new Batcher<string[]>((requests) => this.#commit(joined(requests).slice(-this.#kept)));
  /**
   * The keys that this server knows of, oldest first. Other servers may have added more, but a row that is older than
   * `kept` of these can surely be deleted.
   */
  #knownKeys: string[] | undefined;

  constructor(parts: CappedLogParts, range: Range, kept: number) {
    this.#parts = parts;
    this.#range = range;
    this.#kept = kept;
  }

  add(items: Item[]): Promise<void> {
    return this.#commits.submit(items.map((item) => JSON.stringify(item)));
  }

  /** Newest first. A cursor is how many have been passed, and the key of the last. */
  async list({ limit, cursor = "0 " }: PageRequest, isWanted?: (item: Item) => boolean): Promise<Page<Item>> {
    const [count, after] = cursor.split(" ");
    const listed = Math.min(Number(count) || 0, this.#kept - 1);
    const rows = await scanOne(this.#parts.store, {
      ...this.#range,
      after,
      limit: Math.min(isWanted ? this.#kept : limit + 1, this.#kept - listed),
    });
    const found = rows
      .map(({ key, value }, index) => ({
        cursor: `${listed + index + 1} ${key}`,
        item: JSON.parse(value) as Item,
      }))
      .filter(({ item }) => isWanted?.(item) ?? true);
    return {
      items: found.slice(0, limit).map(({ item }) => item),
      next: found.length > limit ? found[limit - 1]?.cursor : undefined,
    };
  }

  async remove(isDoomed: (item: Item) => boolean): Promise<void> {
    for await (const rows of scanPages(this.#parts.store, this.#range, PAGE_ROWS))
      await this.#removeFrom(rows, isDoomed);
  }

  /** The same as `remove`, but it reads only the rows with these keys. */
  async removeAmong(keys: string[], isDoomed: (item: Item) => boolean): Promise<void> {
    for (const group of groupsOf(keys, PAGE_ROWS)) {
      const values = await this.#parts.store.get(group.map((key) => ({ ...this.#range, key })));
      const rows = group.map((key, index) => ({ key, value: values[index] }));
      await this.#removeFrom(
        rows.filter((row): row is Row => row.value !== undefined),
        isDoomed,
      );
    }
  }

  /** Visits the rows from a sequence id on. Resolves to the sequence id from which a later call misses no row. */
  async visitSince(since: SequenceId, visit: (key: string, read: () => Item) => void): Promise<SequenceId> {
    const { store, coordinator } = this.#parts;
    const next = coordinator.resumePoint();
    // This waits for a commit of our own that has an earlier sequence id.
    await this.#commits.submit([]).catch(() => {});
    const range = { ...this.#range, before: since ? newestFirst(since) : undefined };
    for await (const rows of scanPages(store, range, PAGE_ROWS)) {
      for (const row of rows) {
        if (shouldYield()) await yieldToOthers();
        visit(row.key, () => JSON.parse(row.value));
      }
    }
    return next;
  }

  idle(): Promise<void> {
    return this.#commits.idle();
  }

  async #removeFrom(rows: Row[], isDoomed: (item: Item) => boolean): Promise<void> {
    const doomed: string[] = [];
    for (const { key, value } of rows) {
      if (shouldYield()) await yieldToOthers();
      if (isDoomed(JSON.parse(value))) doomed.push(key);
    }
    if (doomed.length > 0)
      await this.#parts.store.write(doomed.map((key) => ({ ...this.#range, key, value: undefined })));
  }

  async #commit(values: string[]): Promise<void> {
    if (values.length === 0) return;
    const { store, sequenceIds, coordinator } = this.#parts;
    coordinator.checkReady();
    this.#knownKeys ??= await this.#storedKeys();
    const rows = values.map((value) => ({ ...this.#range, key: newestFirst(sequenceIds.next()), value }));
    await store.write(rows);
    for (const { key } of rows) this.#knownKeys.push(key);
    if (this.#knownKeys.length < this.#kept + TRIMMED_TOGETHER) return;
    this.#knownKeys = this.#knownKeys.sort().slice(0, this.#kept).reverse();
    await store.deleteRange({ ...this.#range, after: this.#knownKeys[0] });
  }

  async #storedKeys(): Promise<string[]> {
    const keys: string[] = [];
    for await (const rows of scanPages(this.#parts.store, this.#range, TRIMMED_TOGETHER)) {
      if (keys.push(...rows.map(({ key }) => key)) >= this.#kept + TRIMMED_TOGETHER) break;
    }
    return keys.reverse();
  }
}
