import { type NameSet, unionOf } from "../../core/name-set.ts";
import type { Patience } from "../../util/patience.ts";
import type { ShardSubscriber, Subscriber, Transition } from "../audiences/hooks.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { ActionEvaluator } from "./action-evaluator.ts";
import { EventTriggers } from "./event-triggers.ts";
import type { OutboxParts } from "./outbox.ts";
import { Outbox } from "./outbox.ts";
import type { WebhookDispatcher } from "./webhook-dispatcher.ts";

interface TriggerParts extends OutboxParts {
  events: EventTable;
}

/** Subscribes to the membership job, and fires the actions that have webhooks. */
export class Trigger implements Subscriber {
  readonly eventNames: NameSet;
  readonly isAwaited: boolean;
  readonly #parts: TriggerParts;
  readonly #evaluator: ActionEvaluator;
  readonly #dispatcher: WebhookDispatcher;

  constructor(parts: TriggerParts, evaluator: ActionEvaluator, dispatcher: WebhookDispatcher) {
    const { actions } = parts.config;
    this.#parts = parts;
    this.#evaluator = evaluator;
    this.#dispatcher = dispatcher;
    this.eventNames = unionOf(
      actions.map(({ on, webhook }) => (webhook && on.type === "event" ? on.names : [])),
    );
    this.isAwaited = actions.some(({ webhook }) => webhook);
  }

  reactsTo(type: Transition["type"], audience: string): boolean {
    return this.#parts.config.actions.some(({ on }) => on.type === type && on.audience === audience);
  }

  forShard(patience: Patience, wake: () => void): ShardSubscriber {
    const outbox = new Outbox(this.#parts, this.#dispatcher, wake);
    const events = new EventTriggers({
      events: this.#parts.events,
      evaluator: this.#evaluator,
      outbox,
      patience,
      wake,
    });
    return {
      waiting: events.queue,
      get hasWork() {
        return outbox.hasOutcomes || events.queue.waitMs === 0;
      },
      recordResults: (transaction) => outbox.recordOutcomes(transaction),
      take: (rows) => events.take(rows),
      step: async (transaction, { retries, timers, reads }) => {
        await outbox.retry(transaction, retries);
        await outbox.onTimers(transaction, timers);
        await events.step(transaction, reads);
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
    { type, audience, isBackfill, idempotencyKey }: Transition,
    snapshot: ProfileSnapshot,
  ): Promise<void> {
    const actions = this.#parts.config.actions.filter(
      ({ on, backfill }) => on.type === type && on.audience === audience && (backfill || !isBackfill),
    );
    if (actions.length === 0) return;
    const fired = await this.#evaluator.fire(actions, idempotencyKey, snapshot);
    await outbox.post(transaction, snapshot.person.id, idempotencyKey, snapshot, fired);
  }
}
