import { ALL_NAMES } from "../../core/name-bits.ts";
import type { Store } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { Journal } from "../coordination/journal.ts";
import type { IdentityResolver } from "../identity/identity-resolver.ts";
import type { ShardEntry } from "../jobs/log-consumer.ts";
import { Mark } from "../storage/marks.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { ShardTransaction } from "../storage/shard-transaction.ts";
import { takeDueTimers } from "../storage/timers.ts";
import type { Feed } from "./feed.ts";
import type { ShardSubscriber } from "./hooks.ts";
import { MembershipUpdate, type MembershipUpdateParts } from "./membership-update.ts";
import { ShardBacklog } from "./shard-backlog.ts";

const DOUBTS_PER_STEP = 512;
const SWEPT_PER_STEP = 128;
const ROWS_PER_STEP = 64;
const RETRIES_PER_STEP = 512;
/** A failed commit's rows may still land: soon, or when Cassandra hands on its hints, which it keeps for three hours. */
const FOLLOW_UPS_MS = [60_000, 4 * 3_600_000];

export interface ShardParts extends MembershipUpdateParts {
  store: Store;
  clock: Clock;
  feed: Feed;
}

/** Another server has worked on the shard, so what this one has read or decided for it may be out of date. */
export class Overtaken extends Error {}

/** Takes the steps of one shard. Each step handles some of its dirty keys and timers, and commits the result at once. */
export class Shard {
  readonly backlog: ShardBacklog;
  /** Keys that a sweep has found to be under other definitions. */
  readonly stale: string[] = [];
  /** Whether a sweep has passed every key. */
  isSwept = false;
  readonly #parts: ShardParts;
  readonly #number: number;
  readonly #journal: Journal;
  readonly #subscriber: ShardSubscriber;
  #hasWorked = false;
  #notifiedPages = 0;

  constructor(parts: ShardParts, number: number) {
    this.#parts = parts;
    this.#number = number;
    this.#journal = parts.coordinator.openJournal(number);
    this.backlog = new ShardBacklog(parts, parts.subscriber);
    this.#subscriber = parts.subscriber.forShard();
  }

  abandon(): void {
    this.#subscriber.abandon();
  }

  /** Whether the work that changed nothing is known to have read current rows, so that its cursor may be saved. */
  get isConfirmed(): boolean {
    return this.#journal.isConfirmed;
  }

  get needsSweep(): boolean {
    return (
      this.#hasWorked && !this.isSwept && this.#journal.state.sweptFor !== this.#parts.generations.current
    );
  }

  take(entry: ShardEntry): void {
    if (this.backlog.take(entry)) this.#journal.noteUnconfirmedRead();
  }

  /** Resolves to whether more is due. `resolver` must have read nothing before this shard was loaded. */
  async step(resolver: IdentityResolver): Promise<boolean> {
    const { store, clock, coordinator, generations } = this.#parts;
    const { backlog } = this;
    assert(this.#hasWorked, "a shard is loaded before it takes a step");
    coordinator.checkReady();
    const transaction = new ShardTransaction(store, this.#number, this.#journal.state, clock());
    const dirty = backlog.nextKeys(this.#journal.keysPerHurriedStep);
    const keys = [...dirty.keys()];
    const stale = this.stale.slice(0, SWEPT_PER_STEP);
    const retries = backlog.retries.slice(0, RETRIES_PER_STEP);

    const timers = await takeDueTimers(store, this.#number, transaction.state, transaction.now);
    for (const key of timers.profile) dirty.add(key, Mark.TIMER);
    for (const key of timers.followUp) dirty.add(key, Mark.RECOMPUTE);
    const inDoubt = backlog.inDoubt.slice(0, DOUBTS_PER_STEP);
    for (const key of inDoubt)
      for (const ms of FOLLOW_UPS_MS) transaction.setTimer(transaction.now + ms, "followUp", key);
    for (const key of stale) dirty.add(key, Mark.RECOMPUTE);
    const rowsDone = await this.#subscriber.beginStep(transaction, {
      retries,
      timers: timers.delivery,
      eventRows: backlog.rows.slice(0, ROWS_PER_STEP),
    });
    await new MembershipUpdate(this.#parts, transaction, this.#number, this.#subscriber, resolver).run(dirty);

    const isSweepDone = this.isSwept && this.stale.length === stale.length;
    if (isSweepDone) transaction.state.sweptFor = generations.current;
    else if (transaction.state.sweptFor !== generations.current) transaction.state.sweptFor = undefined;
    if (keys.length + rowsDone + retries.length > 0) this.#journal.noteUnconfirmedRead();
    await this.#commit(transaction);

    backlog.removeKeys(keys);
    this.stale.splice(0, stale.length);
    backlog.inDoubt.splice(0, inDoubt.length);
    backlog.retries.splice(0, retries.length);
    backlog.rows.splice(0, rowsDone);
    const { nextTimer = Number.POSITIVE_INFINITY } = transaction.state;
    return !backlog.isEmpty || this.stale.length > 0 || this.#subscriber.hasWork || nextTimer <= clock();
  }

  /** Commits an empty step if that is needed to show that no other server has changed the shard. */
  async confirm(): Promise<void> {
    const { store, clock } = this.#parts;
    if (this.isConfirmed) return;
    await this.load();
    await this.#commit(new ShardTransaction(store, this.#number, this.#journal.state, clock()), {
      isForced: true,
    });
  }

  async load(): Promise<void> {
    if ((await this.#journal.load()) && this.#hasWorked) throw new Overtaken();
    this.#hasWorked = true;
    // A commit that failed may have landed all the same.
    this.#notifyFeed();
  }

  #notifyFeed(): void {
    const { feedPages } = this.#journal.state;
    if (feedPages !== this.#notifiedPages) this.#parts.feed.notify();
    this.#notifiedPages = feedPages;
  }

  async #commit(transaction: ShardTransaction, { isForced = false } = {}): Promise<void> {
    const { log, coordinator, generations } = this.#parts;
    // Requests are posted first. A step that is repeated after its commit finds nothing changed, and would ask for nothing.
    await log.post(transaction.requests);
    const effects = transaction.finish();
    // A commit that fails may still have landed, so until it succeeds no event of these keys may be skipped.
    for (const key of transaction.published.keys()) this.backlog.watchList.set(key, ALL_NAMES);
    const { state, prepared } = transaction;
    if (isForced || effects.length > 0 || JSON.stringify(state) !== JSON.stringify(this.#journal.state))
      if (!(await this.#journal.commit(state, effects, prepared))) throw new Overtaken();
    this.#notifyFeed();
    for (const [key, row] of transaction.published)
      if (row?.membership?.generation === generations.current && shardOf(coordinator, key) === this.#number)
        this.backlog.watchList.set(key, row.membership.watched);
    for (const action of transaction.afterCommit) action();
  }
}
