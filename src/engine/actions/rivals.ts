import type { Action } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import { type NameSet, unionOf } from "../../core/name-set.ts";
import type { LiveEvent } from "../audiences/hooks.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import { readPublished } from "../storage/published.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { areHandled, idempotencyKeyOf } from "../storage/verdicts.ts";
import { type ActionEvaluator, occasionOf } from "./action-evaluator.ts";
import { type Occasion, sharesCap } from "./firing-rules.ts";

/**
 * One event can trigger an action on the event and an action on an audience. Either may be reached first, and on another
 * server, but where they share a cap the one that is listed first must win. So an event waits for a transition that
 * outranks it, and a transition first reserves a place for each event that outranks it.
 */
export class Rivals {
  /** The names of the events whose actions outrank an action on an audience. */
  readonly eventNames: NameSet;
  readonly #actions: Action[];
  readonly #evaluator: ActionEvaluator;

  constructor({ actions }: Config, evaluator: ActionEvaluator) {
    this.#actions = actions.filter(sharesCap);
    this.#evaluator = evaluator;
    const onAudiences = this.#actions.filter(({ on }) => "audience" in on);
    this.eventNames = unionOf(
      this.#outranking(onAudiences).map(({ on }) => (on.type === "event" ? on.names : [])),
    );
  }

  /** Whether the person has made a transition that outranks one of these actions, and that has yet to be committed. */
  async isTransitionAhead(
    transaction: ShardTransaction,
    actions: Action[],
    { person, audiences }: ProfileSnapshot,
  ): Promise<boolean> {
    const possible = this.#outranking(actions).flatMap(({ on }) =>
      "audience" in on && audiences.includes(on.audience) === (on.type === "entered") ? on.audience : [],
    );
    if (possible.length === 0) return false;
    const [row] = await readPublished(transaction.store, [person.id]);
    const recorded = row?.profile?.audiences ?? [];
    return possible.some((audience) => recorded.includes(audience) !== audiences.includes(audience));
  }

  /** Reservations for the events that outrank these actions, and that have yet to be handled. */
  async reservationsBefore(
    transaction: ShardTransaction,
    actions: Action[],
    snapshot: ProfileSnapshot,
    events: LiveEvent[],
  ): Promise<Occasion[]> {
    const ahead = this.#outranking(actions);
    // A request for a decision takes its places by itself.
    const unasked = events.filter(({ entry }) => !entry.event.askedBy);
    if (ahead.length === 0 || unasked.length === 0) return [];
    const keys = unasked.map(({ anchorKey, entry }) => idempotencyKeyOf(anchorKey, entry));
    const handled = await areHandled(transaction, keys);
    const reservations: Occasion[] = [];
    for (const { anchorKey, entry } of unasked.filter((_, index) => !handled[index])) {
      const rivals = (await this.#evaluator.actionsFor(entry)).filter((action) => ahead.includes(action));
      reservations.push({ ...occasionOf(rivals, anchorKey, entry, snapshot), isReservation: true });
    }
    return reservations;
  }

  /** The actions that share a cap with one of these, and are listed before it. */
  #outranking(actions: Action[]): Action[] {
    return this.#actions.filter((rival, place) =>
      actions.some(
        (action) => action.policy?.key === rival.policy?.key && place < this.#actions.indexOf(action),
      ),
    );
  }
}
