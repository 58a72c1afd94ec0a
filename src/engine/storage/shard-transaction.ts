import type { Mutation, RowKey, Store } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import { groupsOf } from "../../util/groups.ts";
import type { WorkItem } from "../storage/work-item.ts";
import type { FeedChange } from "./changes.ts";
import { feedPageRow } from "./changes.ts";
import { memberRow } from "./members.ts";
import type { ShardState } from "./shard-states.ts";
import type { TimerKind } from "./timers.ts";
import { addTimer } from "./timers.ts";

const CHANGES_PER_PAGE = 100;
/** A step's rows must fit in one stored value. This limit leaves room for the work that is under way when it is reached. */
const FULL_CHARACTERS = 2 ** 20;
const CHARACTERS_PER_ROW = 200;
/** Prepared rows are not in that value and only have to fit in memory, so they count for this many times less. */
const PREPARED_DISCOUNT = 16;

/** Collects the writes of one step of a shard until the step is committed. Its reads see its own writes. */
export class ShardTransaction {
  readonly now: number;
  readonly state: ShardState;
  /** These rows are written before the step is committed. */
  readonly prepared: Mutation[] = [];
  /** These are posted to the work log before the step is committed. */
  readonly requests: WorkItem[] = [];
  readonly afterCommit: (() => void)[] = [];
  readonly store: Store;
  readonly #shard: number;
  readonly #time: string;
  readonly #values = new Map<string, string | undefined>();
  readonly #writes = new Map<string, Mutation>();
  readonly #changes: Omit<FeedChange, "id">[] = [];
  readonly #sizes: Map<string, number>;
  #characters = 0;

  constructor(store: Store, shard: number, state: ShardState, now: number) {
    this.store = store;
    this.#shard = shard;
    this.state = {
      ...state,
      deliveries: { ...state.deliveries },
      deliveryTimers: { ...state.deliveryTimers },
    };
    this.#sizes = new Map(state.sizes);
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

  /** Writes a row that only this shard writes. The version keeps a late write of an earlier step from undoing it. */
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

  /** Adds a change to the feed, and updates the audience's member list and size to match. */
  announce(change: Omit<FeedChange, "id" | "time">): void {
    const { type, profile, audience, into, cause } = change;
    const time = this.#time;
    this.#changes.push({ type, profile, audience, into, cause, time });
    this.#characters += CHARACTERS_PER_ROW;
    if (audience === null) return;
    this.set(memberRow(audience, profile), type === "entered" ? time : undefined);
    this.#sizes.set(audience, (this.#sizes.get(audience) ?? 0) + (type === "entered" ? 1 : -1));
  }

  /** Timers are never cancelled. Whatever handles one checks whether it is still wanted. */
  setTimer(time: number, kind: TimerKind, id: string): void {
    this.write(addTimer(this.#shard, this.state, time, kind, id));
  }

  /** Completes the shard's new state, and returns the step's rows. */
  finish(): Mutation[] {
    this.state.sizes = [...this.#sizes].filter(([, size]) => size !== 0);
    const pages = groupsOf(this.#changes, CHANGES_PER_PAGE).map((changes) =>
      feedPageRow(this.#shard, this.state.feedPages++, changes),
    );
    return [...this.#writes.values(), ...pages];
  }
}

function nameOf({ table, partition, key }: RowKey): string {
  return `${table} ${partition} ${key}`;
}
