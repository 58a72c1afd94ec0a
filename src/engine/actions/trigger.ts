import type { NameBits } from "../../core/name-bits.ts";
import { groupBy, mapAtMost } from "../../util/groups.ts";
import type { ShardSubscriber, Subscriber, Transition } from "../audiences/hooks.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Entry } from "../storage/event-log.ts";
import type { EventRowAddress, EventTable } from "../storage/event-table.ts";
import { timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { areHandled, idempotencyKeyOf, markHandled, prepareVerdict } from "../storage/verdicts.ts";
import type { ActionEvaluator } from "./action-evaluator.ts";
import { verdictOf } from "./action-evaluator.ts";
import type { OutboxParts } from "./outbox.ts";
import { Outbox } from "./outbox.ts";
import type { WebhookDispatcher } from "./webhook-dispatcher.ts";

const PARALLEL_ANCHORS = 8;
/**
 * A duplicate that comes this soon makes the trigger handle the first copy, whose commit may have been cut off before
 * the background heard of it. An older first copy has been handled already.
 */
const RETRY_SPAN_MS = 600_000;

interface TriggerParts extends OutboxParts {
  events: EventTable;
}

/** Subscribes to the membership job, and fires the actions that have webhooks. */
export class Trigger implements Subscriber {
  readonly eventNames: NameBits;
  readonly transitionNames: NameBits;
  readonly isAwaited: boolean;
  readonly #parts: TriggerParts;
  readonly #evaluator: ActionEvaluator;
  readonly #dispatcher: WebhookDispatcher;

  constructor(parts: TriggerParts, evaluator: ActionEvaluator, dispatcher: WebhookDispatcher) {
    const { actions, definitions } = parts.config;
    this.#parts = parts;
    this.#evaluator = evaluator;
    this.#dispatcher = dispatcher;
    this.eventNames = actions.reduce(
      (bits, { on, webhook }) => (webhook && on.type === "event" ? bits | on.names : bits),
      0,
    );
    this.transitionNames = definitions.audiences
      .filter(({ name }) => this.reactsTo(name))
      .reduce((bits, { names }) => bits | names, 0);
    this.isAwaited = actions.some(({ webhook }) => webhook);
  }

  reactsTo(audience: string): boolean {
    return this.#parts.config.actions.some(({ on }) => on.type !== "event" && on.audience === audience);
  }

  forShard(): ShardSubscriber {
    const outbox = new Outbox(this.#parts, this.#dispatcher);
    return {
      get hasWork() {
        return outbox.hasOutcomes;
      },
      beginStep: async (transaction, { retries, timers, eventRows }) => {
        await outbox.recordOutcomes(transaction);
        await outbox.retry(transaction, retries);
        await outbox.onTimers(transaction, timers);
        return this.#onEvents(transaction, outbox, eventRows);
      },
      onTransition: (transaction, transition, snapshot) =>
        this.#onTransition(transaction, outbox, transition, snapshot),
      onErasure: (transaction, key) => outbox.cancelAll(transaction, key),
      abandon: () => outbox.abandon(),
    };
  }

  stop(): Promise<void> {
    return this.#dispatcher.stop();
  }

  async #onTransition(
    transaction: ShardTransaction,
    outbox: Outbox,
    { type, audience, cause, idempotencyKey }: Transition,
    snapshot: ProfileSnapshot,
  ): Promise<void> {
    const isBackfill = cause === "definition" || cause === "import";
    const actions = this.#parts.config.actions.filter(
      ({ on, backfill }) => on.type === type && on.audience === audience && (backfill || !isBackfill),
    );
    if (actions.length === 0) return;
    const fired = await this.#evaluator.fire(actions, idempotencyKey, snapshot);
    await outbox.post(transaction, snapshot.person.id, idempotencyKey, snapshot, fired);
  }

  /** Handles rows of events, in order, until the step is full. Resolves to how many rows it has finished. */
  async #onEvents(transaction: ShardTransaction, outbox: Outbox, rows: EventRowAddress[]): Promise<number> {
    if (rows.length === 0) return 0;
    const stored = await this.#parts.events.rowsAt(rows);
    const candidates = stored.flatMap((row, index) =>
      row
        .entries()
        .filter(({ event }) => this.#evaluator.actionsOn(event).some(({ webhook }) => webhook))
        .map((entry) => ({ anchorKey: row.anchorKey, entry, index })),
    );
    const handled = await areHandled(
      transaction,
      candidates.map(({ anchorKey, entry }) => idempotencyKeyOf(anchorKey, entry)),
    );
    const waiting = candidates.filter((_, index) => !handled[index]);

    let done = rows.length;
    await mapAtMost(
      [...groupBy(waiting, ({ anchorKey }) => anchorKey)],
      PARALLEL_ANCHORS,
      async ([anchorKey, share]) => {
        const actionContext = transaction.isFull
          ? undefined
          : await this.#evaluator.contextFor(
              anchorKey,
              share.map(({ entry }) => entry.fingerprint),
            );
        for (const { entry, index } of share) {
          if (transaction.isFull) done = Math.min(done, index);
          const first = transaction.isFull ? undefined : actionContext?.firstCopies.get(entry.fingerprint);
          if (
            !actionContext ||
            !first ||
            timeOfSequenceId(entry.sequenceId) - timeOfSequenceId(first.sequenceId) > RETRY_SPAN_MS
          )
            continue;
          actionContext.firstCopies.delete(entry.fingerprint);
          await this.#onEvent(transaction, outbox, anchorKey, first, actionContext.snapshot);
        }
      },
    );
    return done;
  }

  async #onEvent(
    transaction: ShardTransaction,
    outbox: Outbox,
    anchorKey: string,
    first: Entry,
    snapshot: ProfileSnapshot,
  ): Promise<void> {
    const { event } = first;
    const idempotencyKey = idempotencyKeyOf(anchorKey, first);
    const actions = await this.#evaluator.actionsFor(first);
    const fired = event.askedBy
      ? await this.#evaluator.answer(actions, idempotencyKey, snapshot, event)
      : await this.#evaluator.fire(actions, idempotencyKey, snapshot, event);
    markHandled(transaction, idempotencyKey);
    if (!event.askedBy && fired.length > 0)
      prepareVerdict(transaction, idempotencyKey, verdictOf(fired, snapshot));
    await outbox.post(transaction, anchorKey, idempotencyKey, snapshot, fired);
  }
}
