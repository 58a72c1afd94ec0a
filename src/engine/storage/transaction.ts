import type { Mutation, RowKey, Store } from "../../core/store.ts";
import type { JournalState } from "./journal-rows.ts";

/** A step's rows must fit in one stored value. This limit leaves room for the work that is under way when it is reached. */
const FULL_CHARACTERS = 2 ** 20;
const CHARACTERS_PER_ROW = 200;
/** Prepared rows are not in that value and only have to fit in memory, so they count for this many times less. */
const PREPARED_DISCOUNT = 16;

/** Collects the writes of one step until the step is committed. Its reads see its own writes. */
export class Transaction<State extends JournalState> {
  readonly now: number;
  readonly state: State;
  /** These rows are written before the step is committed. */
  readonly prepared: Mutation[] = [];
  readonly store: Store;
  readonly #values = new Map<string, string | undefined>();
  readonly #writes = new Map<string, Mutation>();
  #characters = 0;

  /** The step changes `state` in place, so that must be a copy. */
  constructor(store: Store, state: State, now: number) {
    this.store = store;
    this.state = state;
    this.now = now;
  }

  get isFull(): boolean {
    return this.#characters > FULL_CHARACTERS;
  }

  async get(rows: RowKey[]): Promise<(string | undefined)[]> {
    const missing = rows.filter((row) => !this.#values.has(nameOf(row)) && !this.#writes.has(nameOf(row)));
    const values = missing.length > 0 ? await this.store.get(missing) : [];
    for (const [index, row] of missing.entries()) this.#values.set(nameOf(row), values[index]);
    return rows
      .map(nameOf)
      .map((name) => (this.#writes.get(name) ?? { value: this.#values.get(name) }).value);
  }

  /** Writes a row that only this journal writes. The version keeps a late write of an earlier step from undoing it. */
  set({ table, partition, key }: RowKey, value: string | undefined): void {
    this.write({ table, partition, key, value, version: this.state.version + 1 });
  }

  write(mutation: Mutation): void {
    this.#writes.set(nameOf(mutation), mutation);
    this.#characters += CHARACTERS_PER_ROW + (mutation.value?.length ?? 0);
  }

  prepare(mutation: Mutation): void {
    this.prepared.push(mutation);
    this.#characters += (mutation.value?.length ?? 0) / PREPARED_DISCOUNT;
  }

  /** Returns the step's rows. */
  finish(): Mutation[] {
    return [...this.#writes.values()];
  }

  /** Counts a row that `finish` will add. */
  protected reserveRow(): void {
    this.#characters += CHARACTERS_PER_ROW;
  }
}

function nameOf({ table, partition, key }: RowKey): string {
  return `${table} ${partition} ${key}`;
}
