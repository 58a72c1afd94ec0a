import { hash } from "node:crypto";
import type { Action, ActionScope } from "../../core/action.ts";
import type { Event } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { NormalizedEvent } from "../ingest/normalize-event.ts";
import type { Profile, ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { DedupIndex } from "../storage/dedup-index.ts";
import { type Entry, fingerprintOf } from "../storage/event-log.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { Fired, Verdict } from "../storage/verdicts.ts";
import { hasPayload, idempotencyKeyOf, offerVerdict, readVerdict } from "../storage/verdicts.ts";
import { ActivationTimes } from "./activation-times.ts";
import { Caps } from "./caps.ts";
import type { FiringLog } from "./firing-log.ts";

const MAX_PAYLOAD_CHARACTERS = 256 * 2 ** 10;

export interface Decision {
  profile: Profile | null;
  actions: Fired[];
}

/** What actions are evaluated against: a profile, and the first stored copy of some of its events, by fingerprint. */
export interface ActionContext {
  snapshot: ProfileSnapshot;
  firstCopies: Map<string, Entry>;
}

/** The permanent id of one firing of an action. It is also the id of the firing's webhook. */
export function firingId(actionName: string, idempotencyKey: string): string {
  return `msg_${hash("sha256", JSON.stringify([actionName, idempotencyKey])).slice(0, 32)}`;
}

interface ActionEvaluatorParts extends IdentityParts {
  store: Store;
  clock: Clock;
  coordinator: Coordinator;
  events: EventTable;
  dedup: DedupIndex;
}

/** Works out which actions fire. */
export class ActionEvaluator {
  readonly #parts: ActionEvaluatorParts;
  readonly #profiles: Profiles;
  readonly #resolver: IdentityResolver;
  readonly #caps: Caps;
  readonly #activationTimes: ActivationTimes;
  readonly #firings: FiringLog;

  constructor(parts: ActionEvaluatorParts, profiles: Profiles, firings: FiringLog) {
    this.#firings = firings;
    this.#parts = parts;
    this.#profiles = profiles;
    this.#resolver = new IdentityResolver(parts);
    this.#caps = new Caps(parts.store);
    this.#activationTimes = new ActivationTimes(parts);
  }

  /** Decides on an event that has just been stored. A duplicate is answered with what its first copy fired. */
  async decide({ identifiers, event }: NormalizedEvent): Promise<Decision> {
    const { store, keyOf } = this.#parts;
    const anchorKey = keyOf(identifiers[0] as string);
    const fingerprint = fingerprintOf(event);
    const actionContext = await this.contextFor(anchorKey, [fingerprint]);
    const first = actionContext?.firstCopies.get(fingerprint);
    if (!actionContext || !first) return { profile: actionContext?.snapshot.profile ?? null, actions: [] };
    const idempotencyKey = idempotencyKeyOf(anchorKey, first);
    const { snapshot } = actionContext;
    const { askedBy, receivedAt } = first.event;
    const isDuplicate = receivedAt !== event.receivedAt || !askedBy;
    const actions = askedBy ? await this.actionsFor(first) : [];
    const { profile } = snapshot;
    if (actions.length > 0)
      return { profile, actions: await this.answer(actions, idempotencyKey, snapshot, first.event) };
    const recorded = isDuplicate
      ? await readVerdict(store, idempotencyKey, askedBy ? "asked" : "fired")
      : undefined;
    return { profile, actions: recorded?.fired ?? [] };
  }

  async contextFor(anchorKey: string, fingerprints: string[]): Promise<ActionContext | undefined> {
    const { events, dedup } = this.#parts;
    const wanted = new Set(fingerprints);
    const firstCopies = new Map<string, Entry>();
    const person = await this.#resolver.find(anchorKey);
    const onEntry = (key: string, entry: Entry): void => {
      if (key === anchorKey && wanted.has(entry.fingerprint)) firstCopies.set(entry.fingerprint, entry);
    };
    const snapshot = person && (await this.#profiles.observe(person, { onEntry }));
    if (!snapshot) return undefined;

    const rolledUp = [...wanted].filter((fingerprint) => !firstCopies.has(fingerprint));
    if (rolledUp.length > 0) {
      const found = await dedup.offsetsIn(
        anchorKey,
        rolledUp.map((fingerprint) => ({ fingerprint })),
      );
      const offsets = found.filter((offset) => offset !== undefined);
      const entries = await events.logOf(anchorKey).entriesAt(offsets);
      for (const entry of offsets.flatMap((offset) => entries.get(offset) ?? []))
        firstCopies.set(entry.fingerprint, entry);
    }
    return { snapshot, firstCopies };
  }

  /** The actions that this event matches. One with no webhook counts only if the sender asked for a decision. */
  actionsOn(event: Event): Action[] {
    return this.#parts.config.actions.filter(
      ({ on, backfill, webhook, isPublic }) =>
        on.type === "event" &&
        (webhook || event.askedBy === "api" || (event.askedBy === "public" && isPublic)) &&
        (backfill || !event.importedAt) &&
        on.matches(event),
    );
  }

  /** The actions that an event matches, and that were in force when this copy of it was stored. */
  actionsFor({ event, sequenceId }: Entry): Promise<Action[]> {
    return this.#activationTimes.inForceAt(this.actionsOn(event), sequenceId);
  }

  /** For an event that asked for a decision. Requests and the background may race, and the first stored verdict stands. */
  async answer(
    actions: Action[],
    idempotencyKey: string,
    snapshot: ProfileSnapshot,
    event: Event,
  ): Promise<Fired[]> {
    const { store } = this.#parts;
    for (;;) {
      const recorded = await readVerdict(store, idempotencyKey, "asked");
      if (recorded) return recorded.fired;
      const fired = await this.fire(actions, idempotencyKey, snapshot, event);
      if (await offerVerdict(store, idempotencyKey, verdictOf(fired, snapshot))) return fired;
    }
  }

  /** Fires those of the actions whose conditions hold and whose caps allow it. */
  async fire(
    actions: Action[],
    idempotencyKey: string,
    { person, profile, now }: ProfileSnapshot,
    event?: Event,
  ): Promise<Fired[]> {
    const scope: ActionScope = { profile, now, event };
    const fired = actions.map(async (action) => {
      const id = firingId(action.name, idempotencyKey);
      if (!action.holds(scope) || !(await this.#caps.spend(action, person, id, now))) return [];
      this.#firings.note({ id, action: action.name, profile: person.id, time: now });
      return [{ name: action.name, payload: bounded(action.payload(scope)) }];
    });
    return (await Promise.all(fired)).flat();
  }
}

export function verdictOf(fired: Fired[], { anchorKeys, now }: ProfileSnapshot): Verdict {
  return { fired, at: now, keys: hasPayload(fired) ? anchorKeys : [] };
}

function bounded(payload: Json): Json {
  return JSON.stringify(payload).length > MAX_PAYLOAD_CHARACTERS ? null : payload;
}
