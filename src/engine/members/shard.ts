import { UUID } from "../../core/identity/identifier.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import type { RowKey } from "../../core/store.ts";
import type { Courier } from "../actions/courier.ts";
import { DELIVERY_ID } from "../actions/deliveries.ts";
import { Outbox } from "../actions/outbox.ts";
import { shardOf } from "../fleet.ts";
import { queueRow } from "../queue-rows.ts";
import type { People } from "../read/people.ts";
import type { Stamp } from "../stamps.ts";
import type { ShardEntry } from "../work/follower.ts";
import { Mark, type Marks } from "../work/marks.ts";
import { Agenda } from "./agenda.ts";
import { Draft } from "./draft.ts";
import { Journal } from "./journal.ts";
import { Round, type RoundParts } from "./round.ts";
import { ringTimers } from "./timers.ts";
import { WatchList } from "./watch-list.ts";

const KEYS_PER_STEP = 512;
/** While a webhook may be waiting for the next step, if a step costs only a sync. */
const KEYS_PER_SHORT_STEP = 64;
/** Among all shards. The further the background is behind, the more events each look covers. */
const MAX_WAITING_KEYS = 100_000;
const SWEPT_PER_STEP = 128;
const ROWS_PER_STEP = 64;
const DELIVERIES_PER_STEP = 512;
/** A failed commit's rows may still land: soon, or when Cassandra hands on its hints, which it keeps for three hours. */
const FOLLOW_UPS_MS = [60_000, 4 * 3_600_000];
/** Begins the name on a timer that asks for a look, whatever the key's row says. */
const FOLLOW_UP = "?";

export interface ShardParts extends RoundParts {
  courier: Courier;
}

/** Another server has worked on the shard, so what this one has read or decided for it may be out of date. */
export class Overtaken extends Error {}

/** One shard's profiles, timers and deliveries. What it has been given stays here until a step has recorded it. */
export class Shard {
  /** Keys that a sweep has found to be under other definitions. */
  readonly stale: string[] = [];
  /** A sweep has passed every key. */
  isSwept = false;
  readonly #parts: ShardParts;
  readonly #number: number;
  readonly #journal: Journal;
  readonly #agenda = new Agenda();
  /** Those of its keys whose news may fire a webhook. They go first. */
  readonly #urgent = new Set<string>();
  readonly #watchList: WatchList;
  /** Of queues, with events that may fire a webhook. */
  readonly #rows: RowKey[] = [];
  readonly #inDoubt: string[] = [];
  readonly #retries: string[] = [];
  readonly #outbox: Outbox;
  #hasWorked = false;
  #isUnconfirmed = false;

  constructor(parts: ShardParts, number: number) {
    this.#parts = parts;
    this.#number = number;
    this.#journal = new Journal(parts.context, number);
    this.#watchList = new WatchList(parts.context.fleet.shardCount);
    this.#outbox = new Outbox(parts.context.config, parts.courier);
  }

  abandon(): void {
    this.#outbox.abandon();
  }

  /** Whether all that came from the work log is done. */
  get isDrained(): boolean {
    return this.#agenda.size === 0 && this.hasOnlyKeysLeft;
  }

  get hasOnlyKeysLeft(): boolean {
    return this.#rows.length + this.#retries.length + this.#inDoubt.length === 0;
  }

  get hasRoom(): boolean {
    return (
      this.hasOnlyKeysLeft && this.#agenda.size < MAX_WAITING_KEYS / this.#parts.context.fleet.shardCount
    );
  }

  /** How far into the work log every key has been visited. Undefined if all have. */
  get visitedThrough(): Stamp | undefined {
    return this.#agenda.values().next().value?.readAfter;
  }

  /** A look that found nothing to change holds only if no other server has changed the rows meanwhile. */
  get isConfirmed(): boolean {
    return !this.#isUnconfirmed || !this.#parts.context.store.sharing;
  }

  get needsSweep(): boolean {
    return (
      this.#hasWorked && !this.isSwept && this.#journal.ledger.sweptFor !== this.#parts.generations.current
    );
  }

  take({ stamp, touched, linking, readAfter }: ShardEntry): void {
    const { trigger } = this.#parts;
    for (const [key, weight, marks, detail] of touched) {
      if (marks & Mark.RETRY) this.#retries.push(detail as string);
      if (!(marks & (ALL_NAMES | Mark.LOOK | Mark.TIMER | Mark.CLAIMS | Mark.DENIES))) continue;
      if (weight > 0 && linking) this.#inDoubt.push(key);
      if (weight > 0 && marks & trigger.names) this.#rows.push(queueRow(key, detail ?? stamp));
      if (weight > 0 && !linking && this.#changesNothing(key, marks)) {
        this.#isUnconfirmed = true;
        continue;
      }
      // The rows of a commit that was cut off may not be there, so nothing is taken on trust.
      this.#agenda.add(
        key,
        linking ? marks | Mark.LOOK : marks,
        weight === 0 ? detail : undefined,
        readAfter,
      );
      if (marks & trigger.crossingNames && !(marks & Mark.IMPORTED)) this.#urgent.add(key);
    }
  }

  #changesNothing(key: string, marks: Marks): boolean {
    const harmless = ALL_NAMES | (this.#parts.context.config.retention.lengthMs ? 0 : Mark.IMPORTED);
    return (
      (marks & ~harmless) === 0 && this.#watchList.ignores(key, marks & ALL_NAMES) && !this.#agenda.has(key)
    );
  }

  /** Resolves to whether more is due. `people` must have read nothing before this shard was loaded. */
  async step(people: People): Promise<boolean> {
    const { context, generations, trigger } = this.#parts;
    const outbox = this.#outbox;
    const draft = new Draft(context.store, this.#number, this.#journal.ledger, context.clock());
    const isShort = !context.store.sharing && (trigger.names | trigger.crossingNames) !== 0;
    const agenda = new Agenda();
    agenda.copyFrom(this.#agenda, this.#urgent, KEYS_PER_STEP);
    agenda.copyFrom(this.#agenda, this.#agenda.keys(), isShort ? KEYS_PER_SHORT_STEP : KEYS_PER_STEP);
    const keys = [...agenda.keys()];
    const stale = this.stale.slice(0, SWEPT_PER_STEP);
    const outcomes = outbox.outcomes.slice(0, DELIVERIES_PER_STEP);
    const retries = this.#retries.slice(0, DELIVERIES_PER_STEP);

    const rung = await ringTimers(context.store, this.#number, draft.ledger, draft.now);
    for (const key of rung.filter((name) => UUID.test(name))) agenda.add(key, Mark.TIMER);
    for (const name of rung) if (name.startsWith(FOLLOW_UP)) agenda.add(name.slice(1), Mark.LOOK);
    const inDoubt = this.#inDoubt.slice(0, KEYS_PER_STEP);
    for (const key of inDoubt)
      for (const ms of FOLLOW_UPS_MS) draft.setTimer(draft.now + ms, FOLLOW_UP + key);
    for (const key of stale) agenda.add(key, Mark.LOOK);
    await outbox.record(draft, outcomes);
    await outbox.retry(draft, retries);
    await outbox.ring(
      draft,
      rung.filter((name) => DELIVERY_ID.test(name)),
    );
    const rowsDone = await trigger.onEvents(draft, outbox, this.#rows.slice(0, ROWS_PER_STEP));
    await new Round(this.#parts, draft, this.#number, outbox, people).run(agenda);

    const isSweepDone = this.isSwept && this.stale.length === stale.length;
    if (isSweepDone) draft.ledger.sweptFor = generations.current;
    else if (draft.ledger.sweptFor !== generations.current) draft.ledger.sweptFor = undefined;
    this.#isUnconfirmed ||= keys.length + rowsDone + retries.length > 0;
    await this.#commit(draft);

    for (const key of keys) {
      this.#agenda.delete(key);
      this.#urgent.delete(key);
    }
    this.stale.splice(0, stale.length);
    outbox.outcomes.splice(0, outcomes.length);
    this.#inDoubt.splice(0, inDoubt.length);
    this.#retries.splice(0, retries.length);
    this.#rows.splice(0, rowsDone);
    const { nextTimer = Number.POSITIVE_INFINITY } = draft.ledger;
    return !this.isDrained || this.stale.length + outbox.outcomes.length > 0 || nextTimer <= context.clock();
  }

  async confirm(): Promise<void> {
    const { store, clock } = this.#parts.context;
    if (this.isConfirmed) return;
    await this.load();
    await this.#commit(new Draft(store, this.#number, this.#journal.ledger, clock()), { isForced: true });
  }

  async load(): Promise<void> {
    if ((await this.#journal.load()) && this.#hasWorked) throw new Overtaken();
    this.#hasWorked = true;
  }

  async #commit(draft: Draft, { isForced = false } = {}): Promise<void> {
    // First, since a step that is taken again after its commit would find no reason to ask.
    await this.#parts.log.post(draft.requests);
    const effects = draft.finish();
    // A commit that fails may have landed.
    for (const key of draft.published.keys()) this.#watchList.set(key, ALL_NAMES);
    if (
      isForced ||
      effects.length > 0 ||
      JSON.stringify(draft.ledger) !== JSON.stringify(this.#journal.ledger)
    ) {
      if (!(await this.#journal.commit(draft.ledger, effects, draft.prepared))) throw new Overtaken();
      this.#isUnconfirmed = false;
    }
    const { context, generations } = this.#parts;
    for (const [key, row] of draft.published)
      if (row?.standing?.generation === generations.current && shardOf(context.fleet, key) === this.#number)
        this.#watchList.set(key, row.standing.watched);
    for (const action of draft.afterCommit) action();
  }
}
