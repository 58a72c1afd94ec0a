import { ALL_NAMES } from "../../core/name-bits.ts";
import type { RowKey } from "../../core/store.ts";
import type { Trigger } from "../actions/trigger.ts";
import type { Context } from "../context.ts";
import type { ShardEntry } from "../jobs/log-consumer.ts";
import { eventRow } from "../storage/event-rows.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { DirtySet } from "./dirty-set.ts";
import { WatchList } from "./watch-list.ts";

const KEYS_PER_STEP = 512;
/** While a webhook may be waiting for the next step, if a step costs only a sync. */
const KEYS_PER_SHORT_STEP = 64;
/** Among all shards. The further the background is behind, the more events each look covers. */
const MAX_WAITING_KEYS = 100_000;

/** What the work log has given one shard. It stays here until a step has recorded it. */
export class ShardBacklog {
  readonly watchList: WatchList;
  /** Of queues, with events that may fire a webhook. */
  readonly rows: RowKey[] = [];
  /** Keys whose commit was cut off. */
  readonly inDoubt: string[] = [];
  /** Deliveries that an operator wants tried again. */
  readonly retries: string[] = [];
  readonly #context: Context;
  readonly #trigger: Trigger;
  readonly #agenda = new DirtySet();
  /** Those of its keys whose news may fire a webhook. */
  readonly #urgent = new Set<string>();

  constructor(context: Context, trigger: Trigger) {
    this.#context = context;
    this.#trigger = trigger;
    this.watchList = new WatchList(context.coordinator.shardCount);
  }

  get isEmpty(): boolean {
    return this.#agenda.size === 0 && this.hasOnlyKeys;
  }

  get hasOnlyKeys(): boolean {
    return this.rows.length + this.retries.length + this.inDoubt.length === 0;
  }

  get hasRoom(): boolean {
    return this.hasOnlyKeys && this.#agenda.size < MAX_WAITING_KEYS / this.#context.coordinator.shardCount;
  }

  /** How far into the work log every key has been visited. Undefined if all have. */
  get visitedThrough(): SequenceId | undefined {
    return this.#agenda.values().next().value?.readAfter;
  }

  /** Returns whether it passed over any key, on the word of the watch list. */
  take({ sequenceId, items, linking, readAfter }: ShardEntry): boolean {
    const { names, transitionNames } = this.#trigger;
    let hasPassedOver = false;
    for (const { key, weight, marks, detail } of items) {
      if (marks & Mark.RETRY) this.retries.push(detail as string);
      if (!(marks & (ALL_NAMES | Mark.LOOK | Mark.TIMER | Mark.CLAIMS | Mark.DENIES))) continue;
      if (weight > 0 && linking) this.inDoubt.push(key);
      if (weight > 0 && marks & names) this.rows.push(eventRow(key, detail ?? sequenceId));
      if (weight > 0 && !linking && this.#changesNothing(key, marks)) {
        hasPassedOver = true;
        continue;
      }
      const sender = weight === 0 ? detail : undefined;
      // The rows of a commit that was cut off may not be there, so nothing is taken on trust.
      this.#agenda.add(key, linking ? marks | Mark.LOOK : marks, sender, readAfter);
      if (marks & transitionNames && !(marks & Mark.IMPORTED)) this.#urgent.add(key);
    }
    return hasPassedOver;
  }

  /** One step's keys: the urgent ones, and the oldest. */
  nextKeys(): DirtySet {
    const { names, transitionNames } = this.#trigger;
    const isShort = !this.#context.store.sharing && (names | transitionNames) !== 0;
    const agenda = new DirtySet();
    agenda.copyFrom(this.#agenda, this.#urgent, KEYS_PER_STEP);
    agenda.copyFrom(this.#agenda, this.#agenda.keys(), isShort ? KEYS_PER_SHORT_STEP : KEYS_PER_STEP);
    return agenda;
  }

  removeKeys(keys: string[]): void {
    for (const key of keys) {
      this.#agenda.delete(key);
      this.#urgent.delete(key);
    }
  }

  #changesNothing(key: string, marks: Marks): boolean {
    const harmless = ALL_NAMES | (this.#context.config.retention.lengthMs ? 0 : Mark.IMPORTED);
    return (
      (marks & ~harmless) === 0 && this.watchList.ignores(key, marks & ALL_NAMES) && !this.#agenda.has(key)
    );
  }
}
