import { type NameSet, unionOf } from "../../core/name-set.ts";
import type { Patience } from "../../util/patience.ts";
import type { ShardSubscriber, Subscriber, Transition } from "../audiences/hooks.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { ActionEvaluator } from "./action-evaluator.ts";
import { EventTriggers } from "./event-triggers.ts";
import { Outbox, type OutboxParts } from "./outbox.ts";
import { fireRuns } from "./runs.ts";
import { StepFirings, type StepOccasion } from "./step-firings.ts";
import type { WebhookDispatcher } from "./webhook-dispatcher.ts";

interface TriggerParts extends OutboxParts {
  events: EventTable;
  profiles: Profiles;
  evaluator: ActionEvaluator;
  dispatcher: WebhookDispatcher;
}

/** Subscribes to the membership job, and fires the actions that have webhooks. */
export class Trigger implements Subscriber {
  readonly eventNames: NameSet;
  readonly isAwaited: boolean;
  readonly #parts: TriggerParts;

  constructor(parts: TriggerParts) {
    const { actions } = parts.config;
    this.#parts = parts;
    this.eventNames = unionOf(
      actions.map(({ on, webhook }) => (webhook && on.type === "event" ? on.names : [])),
    );
    this.isAwaited = actions.some(({ webhook }) => webhook);
  }

  reactsTo(type: Transition["type"], audience: string): boolean {
    return this.#parts.config.actions.some(({ on }) => on.type === type && on.audience === audience);
  }

  forShard(patience: Patience, wake: () => void): ShardSubscriber {
    const parts = this.#parts;
    const outbox = new Outbox(parts, parts.dispatcher, wake);
    const firings = new StepFirings(parts.rules, outbox, parts.sequenceIds);
    const events = new EventTriggers({ ...parts, outbox, firings, patience, wake });
    return {
      waiting: events.queue,
      get hasWork() {
        return outbox.hasResults || events.queue.waitMs === 0;
      },
      recordResults: (transaction) => outbox.recordResults(transaction),
      take: (rows) => events.take(rows),
      step: async (transaction, { retries, fires, timers, reads }) => {
        await outbox.retry(transaction, retries);
        await outbox.onTimers(transaction, timers);
        await events.step(transaction, reads);
        if (fires.length > 0) await fireRuns({ ...parts, firings }, transaction, fires);
      },
      onTransitions: async (transaction, transitions, snapshot) => {
        for (const transition of transitions) {
          const occasion = this.#occasionOf(transition, snapshot);
          if (occasion.actions.length > 0) await firings.add(transaction, occasion);
        }
      },
      endStep: (transaction) => firings.endStep(transaction),
      onErasure: (transaction, key) => outbox.cancelAll(transaction, key),
      abandon: () => outbox.abandon(),
    };
  }

  stop(): Promise<void> {
    return this.#parts.dispatcher.stop();
  }

  #occasionOf({ idempotencyKey, ...trigger }: Transition, snapshot: ProfileSnapshot): StepOccasion {
    const { type, audience, isBackfill } = trigger;
    const actions = this.#parts.config.actions.filter(
      ({ on, backfill }) => on.type === type && on.audience === audience && (backfill || !isBackfill),
    );
    return { actions, trigger, idempotencyKey, snapshot, owner: snapshot.person.id };
  }
}
