import { UUID } from "../../core/identity/identifier.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import { DELIVERY_ID } from "../actions/deliveries.ts";
import { Outbox } from "../actions/outbox.ts";
import type { WebhookDispatcher } from "../actions/webhook-dispatcher.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { IdentityResolver } from "../identity/identity-resolver.ts";
import type { ShardEntry } from "../jobs/log-consumer.ts";
import { Mark } from "../storage/marks.ts";
import { Journal } from "./journal.ts";
import { MembershipUpdate, type MembershipUpdateParts } from "./membership-update.ts";
import { ShardBacklog } from "./shard-backlog.ts";
import { ShardTransaction } from "./shard-transaction.ts";
import { FOLLOW_UP, ringTimers } from "./timers.ts";

const DOUBTS_PER_STEP = 512;
const SWEPT_PER_STEP = 128;
const ROWS_PER_STEP = 64;
const DELIVERIES_PER_STEP = 512;
/** A failed commit's rows may still land: soon, or when Cassandra hands on its hints, which it keeps for three hours. */
const FOLLOW_UPS_MS = [60_000, 4 * 3_600_000];

export interface ShardParts extends MembershipUpdateParts {
  courier: WebhookDispatcher;
}

/** Another server has worked on the shard, so what this one has read or decided for it may be out of date. */
export class Overtaken extends Error {}

/** One shard's profiles, timers and deliveries. */
export class Shard {
  readonly inbox: ShardBacklog;
  /** Keys that a sweep has found to be under other definitions. */
  readonly stale: string[] = [];
  /** A sweep has passed every key. */
  isSwept = false;
  readonly #parts: ShardParts;
  readonly #number: number;
  readonly #journal: Journal;
  readonly #outbox: Outbox;
  #hasWorked = false;
  #isUnconfirmed = false;

  constructor(parts: ShardParts, number: number) {
    this.#parts = parts;
    this.#number = number;
    this.#journal = new Journal(parts.context, number);
    this.inbox = new ShardBacklog(parts.context, parts.trigger);
    this.#outbox = new Outbox(parts.context, parts.courier);
  }

  abandon(): void {
    this.#outbox.abandon();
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

  take(entry: ShardEntry): void {
    if (this.inbox.take(entry)) this.#isUnconfirmed = true;
  }

  /** Resolves to whether more is due. `people` must have read nothing before this shard was loaded. */
  async step(people: IdentityResolver): Promise<boolean> {
    const { context, generations, trigger } = this.#parts;
    const [inbox, outbox] = [this.inbox, this.#outbox];
    context.coordinator.checkReady();
    const draft = new ShardTransaction(context.store, this.#number, this.#journal.ledger, context.clock());
    const agenda = inbox.nextKeys();
    const keys = [...agenda.keys()];
    const stale = this.stale.slice(0, SWEPT_PER_STEP);
    const outcomes = outbox.outcomes.slice(0, DELIVERIES_PER_STEP);
    const retries = inbox.retries.slice(0, DELIVERIES_PER_STEP);

    const rung = await ringTimers(context.store, this.#number, draft.ledger, draft.now);
    for (const key of rung.filter((name) => UUID.test(name))) agenda.add(key, Mark.TIMER);
    for (const name of rung) if (name.startsWith(FOLLOW_UP)) agenda.add(name.slice(1), Mark.LOOK);
    const inDoubt = inbox.inDoubt.slice(0, DOUBTS_PER_STEP);
    for (const key of inDoubt)
      for (const ms of FOLLOW_UPS_MS) draft.setTimer(draft.now + ms, FOLLOW_UP + key);
    for (const key of stale) agenda.add(key, Mark.LOOK);
    await outbox.record(draft, outcomes);
    await outbox.retry(draft, retries);
    await outbox.ring(
      draft,
      rung.filter((name) => DELIVERY_ID.test(name)),
    );
    const rowsDone = await trigger.onEvents(draft, outbox, inbox.rows.slice(0, ROWS_PER_STEP));
    await new MembershipUpdate(this.#parts, draft, this.#number, outbox, people).run(agenda);

    const isSweepDone = this.isSwept && this.stale.length === stale.length;
    if (isSweepDone) draft.ledger.sweptFor = generations.current;
    else if (draft.ledger.sweptFor !== generations.current) draft.ledger.sweptFor = undefined;
    this.#isUnconfirmed ||= keys.length + rowsDone + retries.length > 0;
    await this.#commit(draft);

    inbox.removeKeys(keys);
    this.stale.splice(0, stale.length);
    outbox.outcomes.splice(0, outcomes.length);
    inbox.inDoubt.splice(0, inDoubt.length);
    inbox.retries.splice(0, retries.length);
    inbox.rows.splice(0, rowsDone);
    const { nextTimer = Number.POSITIVE_INFINITY } = draft.ledger;
    return !inbox.isEmpty || this.stale.length + outbox.outcomes.length > 0 || nextTimer <= context.clock();
  }

  async confirm(): Promise<void> {
    const { store, clock } = this.#parts.context;
    if (this.isConfirmed) return;
    await this.load();
    await this.#commit(new ShardTransaction(store, this.#number, this.#journal.ledger, clock()), {
      isForced: true,
    });
  }

  async load(): Promise<void> {
    if ((await this.#journal.load()) && this.#hasWorked) throw new Overtaken();
    this.#hasWorked = true;
  }

  async #commit(draft: ShardTransaction, { isForced = false } = {}): Promise<void> {
    // First, since a step that is taken again after its commit would find no reason to ask.
    await this.#parts.log.post(draft.requests);
    const effects = draft.finish();
    // A commit that fails may have landed.
    for (const key of draft.published.keys()) this.inbox.watchList.set(key, ALL_NAMES);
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
      if (
        row?.standing?.generation === generations.current &&
        shardOf(context.coordinator, key) === this.#number
      )
        this.inbox.watchList.set(key, row.standing.watched);
    for (const action of draft.afterCommit) action();
  }
}
