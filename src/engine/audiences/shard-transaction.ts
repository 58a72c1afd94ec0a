import type { Mutation, RowKey, Store } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import { groupsOf } from "../../util/groups.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { type Change, feedRow } from "./feed.ts";
import type { ShardState } from "./journal.ts";
import { memberRow } from "./lists.ts";
import type { Published } from "./published.ts";
import { timerRow } from "./timers.ts";

const CHANGES_PER_PAGE = 100;
/** A step's rows must fit in one value, with room for what is under way when this is reached. */
const FULL_CHARACTERS = 2 ** 20;
const CHARACTERS_PER_ROW = 200;
/** Prepared rows are not in that value, and only have to fit in memory. */
const PREPARED_DISCOUNT = 16;

/** One step of a shard while it is being worked out. Its reads see its own writes. */
export class ShardTransaction {
  readonly now: number;
  readonly ledger: ShardState;
  /** Written before the step is recorded. */
  readonly prepared: Mutation[] = [];
  readonly requests: WorkItem[] = [];
  /** The published rows that it has read or written, by key. */
  readonly published = new Map<string, Published | undefined>();
  readonly afterCommit: (() => void)[] = [];
  readonly store: Store;
  readonly #shard: number;
  readonly #time: string;
  readonly #values = new Map<string, string | undefined>();
  readonly #writes = new Map<string, Mutation>();
  readonly #changes: Omit<Change, "id">[] = [];
  readonly #sizes: Map<string, number>;
  #characters = 0;

  constructor(store: Store, shard: number, ledger: ShardState, now: number) {
    this.store = store;
    this.#shard = shard;
    this.ledger = { ...ledger, deliveries: { ...ledger.deliveries } };
    this.#sizes = new Map(ledger.sizes);
    this.now = now;
    this.#time = isoTime(now);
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

  /** For a row that only this shard writes. A write from an earlier step that lands late cannot undo it. */
  set({ table, partition, key }: RowKey, value: string | undefined): void {
    this.write({ table, partition, key, value, version: this.ledger.version + 1 });
  }

  write(mutation: Mutation): void {
    this.#writes.set(nameOf(mutation), mutation);
    this.#characters += CHARACTERS_PER_ROW + (mutation.value?.length ?? 0);
  }

  prepare(mutation: Mutation): void {
    this.prepared.push(mutation);
    this.#characters += (mutation.value?.length ?? 0) / PREPARED_DISCOUNT;
  }

  announce(change: Omit<Change, "id" | "time">): void {
    const { type, profile, audience, into, cause } = change;
    const time = this.#time;
    this.#changes.push({ type, profile, audience, into, cause, time });
    this.#characters += CHARACTERS_PER_ROW;
    if (audience === null) return;
    this.set(memberRow(audience, profile), type === "entered" ? time : undefined);
    this.#sizes.set(audience, (this.#sizes.get(audience) ?? 0) + (type === "entered" ? 1 : -1));
  }

  /** Timers are never cancelled. Whatever one names checks whether it is still wanted. */
  setTimer(time: number, name: string): void {
    const row = timerRow(this.#shard, time, name);
    this.write({ table: row.table, partition: row.partition, key: row.key, value: "" });
    this.ledger.nextTimer = Math.min(this.ledger.nextTimer ?? time, time);
    // Only if the clock has gone back. Those in between ring again, for nothing.
    if (row.key <= this.ledger.timersAfter) this.ledger.timersAfter = row.key.slice(0, -name.length);
  }

  /** The step's rows. It completes the ledger too. */
  finish(): Mutation[] {
    this.ledger.sizes = [...this.#sizes].filter(([, size]) => size !== 0);
    const pages = groupsOf(this.#changes, CHANGES_PER_PAGE).map((changes) => ({
      ...feedRow(this.#shard, this.ledger.feedPages++),
      value: JSON.stringify(changes),
    }));
    return [...this.#writes.values(), ...pages];
  }
}

function nameOf({ table, partition, key }: RowKey): string {
  return `${table} ${partition} ${key}`;
}
