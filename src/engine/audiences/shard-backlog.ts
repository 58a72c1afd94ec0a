import type { Config } from "../../core/config/config.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { ShardEntry } from "../jobs/log-consumer.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { DirtySet } from "./dirty-set.ts";
import type { Subscriber } from "./hooks.ts";
import { WatchList } from "./watch-list.ts";

const KEYS_PER_STEP = 512;
/** The limit for all shards together. The further behind the background is, the more events each recompute covers. */
const MAX_WAITING_KEYS = 100_000;

interface ShardBacklogParts {
  config: Config;
  coordinator: Coordinator;
}

/** The work that one shard has read from the work log. Each piece stays here until a step that handles it has committed. */
export class ShardBacklog {
  readonly watchList: WatchList;
  /** Rows with events that the subscriber wants. */
  readonly rows: EventRowAddress[] = [];
  /** Keys whose commit was cut off, so that its rows may still land later. */
  readonly inDoubt: string[] = [];
  /** Requests for the subscriber to try something again. */
  readonly retries: string[] = [];
  readonly #parts: ShardBacklogParts;
  readonly #subscriber: Subscriber;
  readonly #dirty = new DirtySet();
  /** The dirty keys whose new events may cause a transition that the subscriber reacts to. They go first. */
  readonly #urgent = new Set<string>();

  constructor(parts: ShardBacklogParts, subscriber: Subscriber) {
    this.#parts = parts;
    this.#subscriber = subscriber;
    this.watchList = new WatchList(parts.coordinator.shardCount);
  }

  get isEmpty(): boolean {
    return this.#dirty.size === 0 && this.hasOnlyKeys;
  }

  get hasOnlyKeys(): boolean {
    return this.rows.length + this.retries.length + this.inDoubt.length === 0;
  }

  get hasRoom(): boolean {
    return this.hasOnlyKeys && this.#dirty.size < MAX_WAITING_KEYS / this.#parts.coordinator.shardCount;
  }

  /** The point of the work log up to which every key is done. It is undefined if no key is waiting. */
  get doneThrough(): SequenceId | undefined {
    return this.#dirty.values().next().value?.readAfter;
  }

  /** Returns whether it skipped any key because the watch list said that the events change nothing. */
  take({ sequenceId, items, linking, readAfter }: ShardEntry): boolean {
    const { eventNames, transitionNames } = this.#subscriber;
    let hasSkipped = false;
    for (const { key, weight, marks, detail } of items) {
      if (marks & Mark.RETRY) this.retries.push(detail as string);
      if (!(marks & (ALL_NAMES | Mark.RECOMPUTE | Mark.TIMER | Mark.CLAIMS | Mark.DENIES))) continue;
      if (weight > 0 && linking) this.inDoubt.push(key);
      if (weight > 0 && marks & eventNames)
        this.rows.push({ anchorKey: key, sequenceId: detail ?? sequenceId });
      if (weight > 0 && !linking && this.#changesNothing(key, marks)) {
        hasSkipped = true;
        continue;
      }
      const sender = weight === 0 ? detail : undefined;
      // The rows of a commit that was cut off may not be there, so the profile is always recomputed.
      this.#dirty.add(key, linking ? marks | Mark.RECOMPUTE : marks, sender, readAfter);
      if (marks & transitionNames && !(marks & Mark.IMPORTED)) this.#urgent.add(key);
    }
    return hasSkipped;
  }

  /** The keys for one step: the urgent ones, and then the oldest. A step is kept short if a subscriber may be waiting. */
  nextKeys(keysPerHurriedStep: number): DirtySet {
    const { eventNames, transitionNames } = this.#subscriber;
    const isHurried = (eventNames | transitionNames) !== 0;
    const dirty = new DirtySet();
    dirty.copyFrom(this.#dirty, this.#urgent, KEYS_PER_STEP);
    dirty.copyFrom(
      this.#dirty,
      this.#dirty.keys(),
      isHurried ? Math.min(keysPerHurriedStep, KEYS_PER_STEP) : KEYS_PER_STEP,
    );
    return dirty;
  }

  removeKeys(keys: string[]): void {
    for (const key of keys) {
      this.#dirty.delete(key);
      this.#urgent.delete(key);
    }
  }

  #changesNothing(key: string, marks: Marks): boolean {
    const harmless = ALL_NAMES | (this.#parts.config.retention.lengthMs ? 0 : Mark.IMPORTED);
    return (
      (marks & ~harmless) === 0 && this.watchList.ignores(key, marks & ALL_NAMES) && !this.#dirty.has(key)
    );
  }
}
