import { type NameSet, unionOf } from "../../core/name-set.ts";
import type { Patience } from "../../util/patience.ts";
import type { ShardSubscriber, Subscriber, Transition } from "../audiences/hooks.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { ActionEvaluator } from "./action-evaluator.ts";
import { EventTriggers } from "./event-triggers.ts";
import type { Occasion } from "./firing-rules.ts";
import { Outbox, type OutboxParts } from "./outbox.ts";
import { Rivals } from "./rivals.ts";
import { fireRuns } from "./runs.ts";
import { StepFirings } from "./step-firings.ts";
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
  readonly rivalNames: NameSet;
  readonly isAwaited: boolean;
  readonly #parts: TriggerParts;
  readonly #rivals: Rivals;

  constructor(parts: TriggerParts) {
    const { actions } = parts.config;
    this.#parts = parts;
    this.eventNames = unionOf(
      actions.map(({ on, webhook }) => (webhook && on.type === "event" ? on.names : [])),
    );
    this.#rivals = new Rivals(parts.config, parts.evaluator);
    this.rivalNames = this.#rivals.eventNames;
    this.isAwaited = actions.some(({ webhook }) => webhook);
  }

  reactsTo(type: Transition["type"], audience: string): boolean {
    return this.#parts.config.actions.some(({ on }) => on.type === type && on.audience === audience);
  }

  forShard(patience: Patience, wake: () => void): ShardSubscriber {
    const parts = this.#parts;
    const rivals = this.#rivals;
    const outbox = new Outbox(parts, parts.dispatcher, wake);
    const firings = new StepFirings(parts.rules, outbox, parts.sequenceIds);
    const events = new EventTriggers({ ...parts, outbox, firings, rivals, patience, wake });
    return {
      waiting: events.queue,
      get dueInMs() {
        return outbox.hasResults ? 0 : events.queue.waitMs;
      },
      recordResults: (transaction) => outbox.recordResults(transaction),
      take: (rows) => events.take(rows),
      step: async (transaction, { retries, fires, timers, reads }) => {
        await outbox.retry(transaction, retries);
        await outbox.onTimers(transaction, timers);
        await events.step(transaction, reads);
        if (fires.length > 0) await fireRuns({ ...parts, firings }, transaction, fires);
      },
      onTransitions: async (transaction, transitions, snapshot, rivalEvents) => {
        const occasions = transitions.map((transition) => this.#occasionOf(transition, snapshot));
        const actions = occasions.flatMap((occasion) => occasion.actions);
        const reservations = await rivals.reservationsBefore(transaction, actions, snapshot, rivalEvents);
        for (const occasion of [...reservations, ...occasions])
          if (occasion.actions.length > 0)
            await firings.add(transaction, { ...occasion, owner: snapshot.person.id });
      },
      endStep: (transaction) => firings.endStep(transaction),
      onErasure: (transaction, key) => outbox.cancelAll(transaction, key),
      abandon: () => outbox.abandon(),
    };
  }

  stop(): Promise<void> {
    return this.#parts.dispatcher.stop();
  }

  #occasionOf({ idempotencyKey, ...trigger }: Transition, snapshot: ProfileSnapshot): Occasion {
    const { type, audience, isBackfill } = trigger;
    const actions = this.#parts.config.actions.filter(
      ({ on, backfill }) => on.type === type && on.audience === audience && (backfill || !isBackfill),
    );
    return { actions, trigger, idempotencyKey, snapshot };
  }
}
