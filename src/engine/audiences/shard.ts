import { isSameJson } from "../../core/json.ts";
import { assert } from "../../util/assert.ts";
import type { Patience } from "../../util/patience.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { Journal } from "../coordination/journal.ts";
import type { IdentityResolver } from "../identity/identity-resolver.ts";
import type { ShardEntry } from "../jobs/log-consumer.ts";
import type { LongLanes } from "../jobs/pacer.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import { readTakeover, type Takeover } from "../storage/installation.ts";
import type { Clock, SequenceId } from "../storage/sequence-ids.ts";
import { journalOfShard, type ShardState } from "../storage/shard-states.ts";
import { ShardTransaction } from "../storage/shard-transaction.ts";
import { nextTimerOf, takeDueTimers } from "../storage/timers.ts";
import { tellFollowers } from "./following.ts";
import type { ShardSubscriber } from "./hooks.ts";
import { MembershipUpdate, type MembershipUpdateParts } from "./membership-update.ts";
import { ProfileCache } from "./profile-cache.ts";
import { LATEST_LANDING_MS } from "./reading.ts";
import { isUpToDate, ShardBacklog, type UpdateRequest } from "./shard-backlog.ts";
import { StepRequests } from "./step-requests.ts";
import { StepSize } from "./step-size.ts";

/** How many profiles a step may read for each lane of work, when nothing outside is waiting for the next step. */
const READS_PER_STEP = 128;
/** Compared with a read, what it costs to handle a key that is not in memory and may well be new, and to add an event. */
const UNCACHED_COST = 1 / 4;
const EVENT_COST = 1 / 32;
const LISTED_PER_STEP = 512;
/** How many entities have a page of their followers told in one step. */
const ENTITIES_PER_STEP = 16;
/** The limit for all shards together. The further behind the background is, the more events each update covers. */
const MAX_WAITING = 200_000;
/** A failed commit's rows may still land: soon, or when Cassandra hands on its hints, which it keeps for three hours. */
const FOLLOW_UPS_MS = [60_000, LATEST_LANDING_MS];

export interface ShardParts extends MembershipUpdateParts {
  clock: Clock;
  log: WorkLog;
  tuning: { cachedProfiles: number };
  /** It is called when a step has added to the change feed. */
  onChanges(): void;
  /** It is called when a step has changed what some profile gives a sync. */
  onRecords(): void;
}

/** What the shards of one server share in a step. */
export interface Round {
  /** It must have read nothing before the shard was loaded. */
  resolver: IdentityResolver;
  visibleThrough: SequenceId;
}

/** Another server has worked on the shard, so what this one has read or decided for it may be out of date. */
export class Overtaken extends Error {}

/** Takes the steps of one shard. Each step takes a share of every kind of waiting work, and commits the result at once. */
export class Shard {
  /** Keys that a sweep has found to be under other definitions. */
  readonly stale: string[] = [];
  /** Whether a sweep has passed every key. */
  isSwept = false;
  readonly #parts: ShardParts;
  readonly #number: number;
  readonly #journal: Journal<ShardState>;
  readonly #backlog: ShardBacklog;
  readonly #cache: ProfileCache;
  readonly #subscriber: ShardSubscriber;
  readonly #patience: Patience;
  readonly #size: StepSize;
  readonly #wake: () => void;
  #takeover: Takeover | undefined;
  #reportedPages = 0;

  constructor(parts: ShardParts, number: number, patience: Patience, wake: () => void) {
    const { store, config, coordinator, subscriber, tuning } = parts;
    this.#parts = parts;
    this.#number = number;
    this.#patience = patience;
    this.#wake = wake;
    const { readsPerHurriedStep, hurriedStepMs } = coordinator.policy;
    this.#size = subscriber.isAwaited
      ? new StepSize(readsPerHurriedStep, hurriedStepMs)
      : new StepSize(READS_PER_STEP, undefined);
    this.#journal = coordinator.openJournal(journalOfShard(number));
    this.#backlog = new ShardBacklog(config, subscriber.eventNames);
    this.#cache = new ProfileCache(store, tuning.cachedProfiles / coordinator.shardCount);
    this.#subscriber = subscriber.forShard(patience, wake);
  }

  abandon(): void {
    this.#subscriber.abandon();
  }

  /** Whether the work that changed nothing is known to have read current rows, so that its cursor may be saved. */
  get isConfirmed(): boolean {
    return this.#journal.isConfirmed;
  }

  get needsSweep(): boolean {
    const { generations } = this.#parts;
    return (
      this.#takeover !== undefined && !this.isSwept && this.#journal.state.sweptFor !== generations.current
    );
  }

  get canSaveCursor(): boolean {
    return this.#backlog.hasOnlyQueuedWork;
  }

  get longLanes(): LongLanes {
    return this.hasRoom ? this.#backlog.longLanes : "all";
  }

  get hasRoom(): boolean {
    const { requests, rows, retries, fires, followers, inDoubt } = this.#backlog;
    const waiting =
      requests.size +
      rows.size +
      retries.length +
      fires.length +
      followers.length +
      inDoubt.length +
      this.#subscriber.waiting.size;
    return waiting < MAX_WAITING / this.#parts.coordinator.shardCount;
  }

  /** The point of the work log up to which all work is done. It is undefined if none is waiting. */
  get doneThrough(): SequenceId | undefined {
    const { requests, rows } = this.#backlog;
    return [requests.position, rows.position, this.#subscriber.waiting.position].sort()[0];
  }

  /** How soon it needs another step, if the work log brings nothing new. */
  get dueInMs(): number {
    if (!this.canSaveCursor || this.stale.length > 0) return 0;
    const untilTimerMs = nextTimerOf(this.#journal.state) - this.#parts.clock();
    const { requests, rows } = this.#backlog;
    return Math.max(Math.min(requests.waitMs, rows.waitMs, this.#subscriber.dueInMs, untilTimerMs), 0);
  }

  take(entry: ShardEntry): void {
    const { clock, generations } = this.#parts;
    const now = clock();
    this.#journal.noteUnconfirmedRead();
    this.#backlog.take(entry, this.#cache, (profile) => isUpToDate(profile, generations.current, now));
  }

  async load(): Promise<void> {
    if ((await this.#journal.load()) && this.#takeover) throw new Overtaken();
    if (!this.#takeover || this.#backlog.hasRestore) this.#takeover = await readTakeover(this.#parts.store);
    this.#backlog.hasRestore = false;
    // A commit that failed may have landed all the same.
    this.#reportChanges();
  }

  /** `readThrough` is how far the work log has been read. */
  async step(round: Round, readThrough: SequenceId): Promise<void> {
    const { store, clock, coordinator, generations } = this.#parts;
    const backlog = this.#backlog;
    assert(this.#takeover, "a shard is loaded before it takes a step");
    coordinator.checkReady();
    await this.#passOnRows();

    const transaction = new ShardTransaction(store, this.#number, this.#journal.state, clock());
    const { reads, triggerReads } = this.#size;
    const startedAt = performance.now();
    const cursor = backlog.requests.position ?? readThrough;
    const view = {
      ...round,
      transaction,
      cache: this.#cache,
      cursor,
      readThrough,
      takeover: this.#takeover,
      readEntity: this.#parts.profiles.entityReader({ now: transaction.now }),
      // A restore, an upgrade or new identity rules can leave stored keys without a row for a while.
      hasRowForEveryKey:
        this.#journal.state.sweptFor === generations.current && cursor >= (this.#takeover.endsAt ?? "~"),
      subscriber: this.#subscriber,
      patience: this.#patience,
      wake: this.#wake,
      owns: (key: string) => shardOf(coordinator, key) === this.#number,
    };
    const timers = await takeDueTimers(store, this.#number, transaction.state, transaction.now, reads);
    const stale = this.stale.slice(0, reads);
    const inDoubt = backlog.inDoubt.slice(0, LISTED_PER_STEP);
    const retries = backlog.retries.slice(0, LISTED_PER_STEP);
    const fires = backlog.fires.slice(0, reads);
    const followers = backlog.followers.slice(0, ENTITIES_PER_STEP);
    for (const key of inDoubt)
      for (const ms of FOLLOW_UPS_MS) transaction.setTimer(transaction.now + ms, "followUp", key);
    const isSweepDone = this.isSwept && this.stale.length === stale.length;
    if (isSweepDone) transaction.state.sweptFor = generations.current;
    else if (transaction.state.sweptFor !== generations.current) transaction.state.sweptFor = undefined;

    const taken = backlog.requests.take(reads, (request) => this.#costOf(request));
    if (taken.length + retries.length + fires.length + this.#subscriber.waiting.size > 0)
      this.#journal.noteUnconfirmedRead();
    const requests = new StepRequests(backlog.requests, view, taken);
    for (const key of [...timers.profile, ...stale]) requests.check(key, readThrough);
    for (const key of timers.followUp) requests.ask(key, { position: readThrough });
    try {
      await this.#subscriber.recordResults(transaction);
      await this.#subscriber.step(transaction, {
        retries,
        fires,
        timers: timers.delivery,
        reads: triggerReads,
      });
      await Promise.all(followers.map((item) => tellFollowers(this.#parts.entities, transaction, item)));
      await new MembershipUpdate(this.#parts, view, requests).run();
      await this.#subscriber.endStep(transaction);
      const workedAt = performance.now();
      await this.#commit(transaction);
      this.#size.note(workedAt - startedAt, performance.now() - workedAt);
    } catch (error) {
      // A commit that fails may still have landed, so only the store knows what the rows are now.
      this.#cache.clear();
      requests.putBack();
      throw error;
    }
    this.#cache.noteCommit();
    this.stale.splice(0, stale.length);
    backlog.inDoubt.splice(0, inDoubt.length);
    backlog.retries.splice(0, retries.length);
    backlog.fires.splice(0, fires.length);
    backlog.followers.splice(0, followers.length);
  }

  /**
   * Takes a step that begins nothing new. It records the subscriber's results, and is committed even without any if
   * that is needed to show that no other server has changed the shard.
   */
  async confirm(): Promise<void> {
    const { store, clock } = this.#parts;
    await this.load();
    const transaction = new ShardTransaction(store, this.#number, this.#journal.state, clock());
    await this.#subscriber.recordResults(transaction);
    await this.#commit(transaction, { isForced: !this.isConfirmed });
  }

  async #passOnRows(): Promise<void> {
    const { rows } = this.#backlog;
    // The lanes give rows out of order, and the subscriber needs positions that never go back. So all get the earliest.
    const { position } = rows;
    if (position === undefined) return;
    const taken = rows.take(LISTED_PER_STEP, () => 1);
    // If the subscriber fails, the next step gives it the same rows.
    for (const row of taken) rows.park(row, 0);
    await this.#subscriber.take(taken.map((row) => ({ ...row, position })));
    for (const { key } of taken) rows.remove(key);
  }

  /** In reads of a small profile. */
  #costOf({ isActive, mustRead, weight }: UpdateRequest): number {
    return (isActive && !mustRead ? 0 : UNCACHED_COST) + weight * EVENT_COST;
  }

  async #commit(transaction: ShardTransaction, { isForced = false } = {}): Promise<void> {
    // Requests are posted first. A step that is repeated after its commit finds nothing changed, and would ask for nothing.
    await this.#parts.log.post(transaction.requests);
    const effects = transaction.finish();
    const { state, prepared } = transaction;
    const hasRows = effects.length + prepared.length > 0;
    const hasRecords = !isSameJson(state.recordLogs, this.#journal.state.recordLogs);
    if (isForced || hasRows || JSON.stringify(state) !== JSON.stringify(this.#journal.state))
      if (!(await this.#journal.commit(state, effects, prepared))) throw new Overtaken();
    for (const action of transaction.afterCommit) action();
    if (hasRecords) this.#parts.onRecords();
    this.#reportChanges();
  }

  #reportChanges(): void {
    const { feedPages } = this.#journal.state;
    if (feedPages !== this.#reportedPages) this.#parts.onChanges();
    this.#reportedPages = feedPages;
  }
}
