import { hash } from "node:crypto";
import type { Action, ActionScope, Capped } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import { keyInPlay } from "../../core/entities/entity.ts";
import { idOfEntity } from "../../core/entities/ids.ts";
import type { Event } from "../../core/event.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import type { Json } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { FiringRecord, FiringTrigger, SuppressionReason } from "../storage/firing-records.ts";
import { Caps, type Holder } from "./caps.ts";
import { entitiesFor } from "./entities-in-play.ts";
import type { FiringLog } from "./firing-log.ts";
import { armOf } from "./holdouts.ts";

const MAX_PAYLOAD_CHARACTERS = 256 * 2 ** 10;
const MAX_TERM_CHARACTERS = 4096;
const TOO_LONG = "(too long to keep)";

/** Something that has happened to a person, and the actions that wait for it. */
export interface Occasion {
  actions: Action[];
  trigger: FiringTrigger;
  /** It is the same whenever the same occasion is met again. */
  idempotencyKey: string;
  snapshot: ProfileSnapshot;
  event?: Event | undefined;
  /** Its actions only take their places in the caps, and leave no record. They fire when the occasion is met again. */
  isReservation?: boolean;
}

export type Outcome = Pick<FiringRecord, "outcome" | "reason">;

/** The permanent id of one firing of an action. It is also the id of the firing's webhook. */
export function firingId(actionName: string, idempotencyKey: string): string {
  return `msg_${hash("sha256", JSON.stringify([actionName, idempotencyKey])).slice(0, 32)}`;
}

/** Whether it competes with other actions for places. */
export function sharesCap({ policy }: Action): boolean {
  return policy?.cap !== undefined;
}

interface RulesParts {
  store: Store;
  config: Config;
  keyOf: KeyOf;
}

/** A cap, and a person or an entity for whom it counts. */
type Place = [capped: Capped, holder: Holder, reason: SuppressionReason];

/** Decides what becomes of a triggered action: by its conditions, its policy, its caps and its holdout, in that order. */
export class FiringRules {
  readonly #parts: RulesParts;
  readonly #caps: Caps;
  readonly #log: FiringLog;
  readonly #profiles: Profiles;
  readonly #scopes = new WeakMap<Occasion, Promise<ActionScope>>();

  constructor(parts: RulesParts, profiles: Profiles, log: FiringLog) {
    this.#profiles = profiles;
    this.#parts = parts;
    this.#caps = new Caps(parts.store);
    this.#log = log;
  }

  /** Resolves to each occasion's records. All must be one person's, and where they share a cap the action listed first wins. */
  async fire(occasions: Occasion[]): Promise<FiringRecord[][]> {
    const { actions } = this.#parts.config;
    const turns = occasions
      .flatMap((occasion) => occasion.actions.map((action) => ({ occasion, action })))
      .sort((a, b) => actions.indexOf(a.action) - actions.indexOf(b.action));
    let rivals: Promise<unknown> = Promise.resolve();
    const records = await Promise.all(
      turns.map(({ occasion, action }) => {
        if (!sharesCap(action)) return this.#fireOne(action, occasion);
        const record = rivals.then(() => this.#fireOne(action, occasion));
        rivals = record;
        return record;
      }),
    );
    return occasions.map((occasion) =>
      records.flatMap((record, index) => (record && turns[index]?.occasion === occasion ? record : [])),
    );
  }

  /** What `fire` would come to now. It changes nothing. Undefined if the action's own conditions do not hold. */
  foresee(action: Action, occasion: Occasion): Promise<Outcome | undefined> {
    return this.#outcomeOf(action, occasion, { spends: false });
  }

  /** What the expressions of an occasion's actions see. */
  scopeOf(occasion: Occasion): Promise<ActionScope> {
    const { actions, snapshot, event } = occasion;
    const { profile, now, entity } = snapshot;
    const read = async (): Promise<ActionScope> => {
      const scope = { profile, now, event };
      const entities = entity
        ? { [entity.type]: entity }
        : await entitiesFor(this.#parts.config, this.#profiles, actions, scope);
      return { ...scope, entities };
    };
    const scope = this.#scopes.get(occasion) ?? read();
    this.#scopes.set(occasion, scope);
    return scope;
  }

  async #fireOne(action: Action, occasion: Occasion): Promise<FiringRecord | undefined> {
    const outcome = await this.#outcomeOf(action, occasion, { spends: true });
    if (!outcome || occasion.isReservation) return undefined;
    const { snapshot, trigger, idempotencyKey, event } = occasion;
    const { person, now: time } = snapshot;
    const scope = await this.scopeOf(occasion);
    const id = firingId(action.name, idempotencyKey);
    const isFired = outcome.outcome === "fired";
    const hasWebhook = action.webhook !== undefined;
    if (isFired) this.#log.note({ id, action: action.name, profile: person.id, time, hasWebhook });
    return {
      id,
      action: action.name,
      time,
      ...outcome,
      trigger,
      terms: this.#termsOf(action, occasion, scope),
      payload: isFired ? bounded(action.payload(scope), MAX_PAYLOAD_CHARACTERS, null) : null,
      keys: snapshot.sourceKeys,
      delivery: isFired && hasWebhook ? (event?.askedBy ? "later" : "now") : undefined,
    };
  }

  async #outcomeOf(
    action: Action,
    occasion: Occasion,
    { spends }: { spends: boolean },
  ): Promise<Outcome | undefined> {
    const { policy } = action;
    const { person, subject, now } = occasion.snapshot;
    if (!action.holds(await this.scopeOf(occasion))) return undefined;
    if (policy?.when?.evaluate(subject).value === false) return suppressed("policy");

    const caps = this.#caps;
    const id = firingId(action.name, occasion.idempotencyKey);
    const own = this.#placesOf(action, occasion, "cap");
    const shared = this.#placesOf(policy, occasion, "policy_cap");
    // With one place, taking it is the check. Otherwise all are looked at first, so that a place is seldom given back.
    for (const [capped, holder, reason] of !spends || shared.length > 0 || own.length > 1
      ? [...own, ...shared]
      : [])
      if (!(await caps.hasRoom(capped, holder, id, now))) return suppressed(reason);
    const arm = await armOf(this.#parts.store, action, person, now);
    if (spends) {
      const places = arm.isHeldOut ? own : [...own, ...shared];
      for (const [index, [capped, holder, reason]] of places.entries()) {
        if (await caps.spend(capped, holder, id, now)) continue;
        for (const [taken, takenFor] of places.slice(0, index)) await caps.release(taken, takenFor, id);
        return suppressed(reason);
      }
      await arm.record();
    }
    return { outcome: arm.isHeldOut ? "held_out" : "fired" };
  }

  #placesOf(capped: Capped | undefined, { snapshot, event }: Occasion, reason: SuppressionReason): Place[] {
    if (!capped?.cap) return [];
    const { per } = capped.cap;
    const key = per && keyInPlay(per, snapshot.profile.entities, event);
    const id = per && key && idOfEntity(this.#parts.keyOf, per.name, key);
    return [snapshot.person, ...(id ? [{ id, keys: [id] }] : [])].map((holder) => [capped, holder, reason]);
  }

  #termsOf(action: Action, occasion: Occasion, scope: ActionScope): FiringRecord["terms"] {
    const { trigger, snapshot } = occasion;
    const { policy, summary } = action;
    const audiences = [trigger.type === "event" ? undefined : trigger.audience, summary.audience].filter(
      (name) => name !== undefined,
    );
    const conditions = [
      ...snapshot.definitions
        .explain(snapshot.subject, audiences)
        .map(({ name, terms }) => [`audience ${name}`, terms] as const),
      ["when", action.explain(scope)] as const,
      [`policy ${policy?.name}`, policy?.when?.explain(snapshot.subject) ?? []] as const,
    ];
    return conditions.flatMap(([condition, terms]) =>
      terms.map(({ expression, value, values }) => ({
        condition,
        expression,
        value: bounded(value, MAX_TERM_CHARACTERS, TOO_LONG),
        values: Object.fromEntries(
          Object.entries(values).map(([name, read]) => [name, bounded(read, MAX_TERM_CHARACTERS, TOO_LONG)]),
        ),
      })),
    );
  }
}

function suppressed(reason: SuppressionReason): Outcome {
  return { outcome: "suppressed", reason };
}

function bounded(value: Json, maxCharacters: number, instead: Json): Json {
  return JSON.stringify(value).length > maxCharacters ? instead : value;
}
