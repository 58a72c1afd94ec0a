import { hash } from "node:crypto";
import type { Action, ActionScope } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import type { Event } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { FiringRecord, FiringTrigger, SuppressionReason } from "../storage/firing-records.ts";
import { Caps } from "./caps.ts";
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

/** Decides what becomes of a triggered action: by its conditions, its policy, its caps and its holdout, in that order. */
export class FiringRules {
  readonly #parts: { store: Store; config: Config };
  readonly #caps: Caps;
  readonly #log: FiringLog;

  constructor(parts: { store: Store; config: Config }, log: FiringLog) {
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

  async #fireOne(action: Action, occasion: Occasion): Promise<FiringRecord | undefined> {
    const outcome = await this.#outcomeOf(action, occasion, { spends: true });
    if (!outcome) return undefined;
    const { snapshot, trigger, idempotencyKey, event } = occasion;
    const { person, now: time } = snapshot;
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
      terms: this.#termsOf(action, occasion),
      payload: isFired ? bounded(action.payload(scopeOf(occasion)), MAX_PAYLOAD_CHARACTERS, null) : null,
      keys: person.keys,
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
    if (!action.holds(scopeOf(occasion))) return undefined;
    if (policy?.when?.evaluate(subject).value === false) return suppressed("policy");

    const caps = this.#caps;
    const id = firingId(action.name, occasion.idempotencyKey);
    // With one cap, spending it is the check. With two, both are looked at first, so that a place is seldom given back.
    if (!spends || policy?.cap) {
      if (!(await caps.hasRoom(action, person, id, now))) return suppressed("cap");
      if (policy && !(await caps.hasRoom(policy, person, id, now))) return suppressed("policy_cap");
    }
    const arm = await armOf(this.#parts.store, action, person, now);
    if (spends) {
      if (!(await caps.spend(action, person, id, now))) return suppressed("cap");
      if (policy && !arm.isHeldOut && !(await caps.spend(policy, person, id, now))) {
        await caps.release(action, person, id);
        return suppressed("policy_cap");
      }
      await arm.record();
    }
    return { outcome: arm.isHeldOut ? "held_out" : "fired" };
  }

  #termsOf(action: Action, occasion: Occasion): FiringRecord["terms"] {
    const { trigger, snapshot } = occasion;
    const { policy, summary } = action;
    const audiences = [trigger.type === "event" ? undefined : trigger.audience, summary.audience].filter(
      (name) => name !== undefined,
    );
    const conditions = [
      ...this.#parts.config.definitions
        .explain(snapshot.subject, audiences)
        .map(({ name, terms }) => [`audience ${name}`, terms] as const),
      ["when", action.explain(scopeOf(occasion))] as const,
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

function scopeOf({ snapshot: { profile, now }, event }: Occasion): ActionScope {
  return { profile, now, event };
}

function suppressed(reason: SuppressionReason): Outcome {
  return { outcome: "suppressed", reason };
}

function bounded(value: Json, maxCharacters: number, instead: Json): Json {
  return JSON.stringify(value).length > maxCharacters ? instead : value;
}
