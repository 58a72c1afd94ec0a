import { hash } from "node:crypto";
import type { Action, ActionScope } from "../../core/action.ts";
import type { Event } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import { getOne, type Mutation } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { NormalizedEvent } from "../ingest/normalize-event.ts";
import type { Profile, ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { seenRow } from "../storage/dedup-index.ts";
import { type Entry, EventLog, fingerprintOf } from "../storage/event-log.ts";
import { ActivationTimes } from "./activation-times.ts";
import { Caps } from "./caps.ts";
import type { FiringLog } from "./firing-log.ts";
import {
  anchorKeyOf,
  decodeVerdict,
  type Fired,
  mentionRows,
  occasionOf,
  verdictOf,
  verdictRow,
} from "./verdicts.ts";

const MAX_PAYLOAD_CHARACTERS = 256 * 2 ** 10;

export interface Decision {
  profile: Profile | null;
  actions: Fired[];
}

/** A profile, with the copy that counts of each of some of its events. */
export interface ActionContext {
  observation: ProfileSnapshot;
  firstCopies: Map<string, Entry>;
}

/** Names one firing of an action for good. It is also its webhook's id. */
export function firingId(actionName: string, occasion: string): string {
  return `msg_${hash("sha256", JSON.stringify([actionName, occasion])).slice(0, 32)}`;
}

/** Works out which actions fire. */
export class ActionEvaluator {
  readonly #context: Context;
  readonly #profiles: Profiles;
  readonly #people: IdentityResolver;
  readonly #caps: Caps;
  readonly #debuts: ActivationTimes;
  readonly #firings: FiringLog;

  constructor(context: Context, profiles: Profiles, firings: FiringLog) {
    this.#firings = firings;
    this.#context = context;
    this.#profiles = profiles;
    this.#people = new IdentityResolver(context);
    this.#caps = new Caps(context.store);
    this.#debuts = new ActivationTimes(context);
  }

  /** For an event that has just been stored. A repeat is answered with what its first copy fired. */
  async decide({ identifiers, event }: NormalizedEvent): Promise<Decision> {
    const { store, keyOf } = this.#context;
    const anchorKey = keyOf(identifiers[0] as string);
    const fingerprint = fingerprintOf(event);
    const hearing = await this.hear(anchorKey, [fingerprint]);
    const first = hearing?.firstCopies.get(fingerprint);
    if (!hearing || !first) return { profile: hearing?.observation.profile ?? null, actions: [] };
    const occasion = occasionOf(anchorKey, first);
    const { observation } = hearing;
    const { askedBy, receivedAt } = first.event;
    const isRepeat = receivedAt !== event.receivedAt || !askedBy;
    const actions = askedBy ? await this.actionsFor(first) : [];
    const { profile } = observation;
    if (actions.length > 0)
      return { profile, actions: await this.answer(actions, occasion, observation, first.event) };
    const recorded = isRepeat
      ? await getOne(store, verdictRow(occasion, askedBy ? "asked" : "fired"))
      : undefined;
    return { profile, actions: recorded === undefined ? [] : decodeVerdict(recorded).fired };
  }

  async hear(anchorKey: string, fingerprints: string[]): Promise<ActionContext | undefined> {
    const { store } = this.#context;
    const wanted = new Set(fingerprints);
    const firstCopies = new Map<string, Entry>();
    const person = await this.#people.find(anchorKey);
    const onEntry = (key: string, entry: Entry): void => {
      if (key === anchorKey && wanted.has(entry.fingerprint)) firstCopies.set(entry.fingerprint, entry);
    };
    const observation = person && (await this.#profiles.observe(person, { onEntry }));
    if (!observation) return undefined;

    const rolledUp = [...wanted].filter((fingerprint) => !firstCopies.has(fingerprint));
    if (rolledUp.length > 0) {
      const places = (
        await store.get(rolledUp.map((fingerprint) => seenRow(anchorKey, { fingerprint })))
      ).flatMap((place) => place ?? []);
      const entries = await new EventLog(store, anchorKey).entriesAt(places);
      for (const entry of places.flatMap((place) => entries.get(place) ?? []))
        firstCopies.set(entry.fingerprint, entry);
    }
    return { observation, firstCopies };
  }

  /** An action with no webhook fires only where someone is told of it. */
  actionsOn(event: Event): Action[] {
    return this.#context.config.actions.filter(
      ({ on, backfill, webhook, isPublic }) =>
        on.type === "event" &&
        (webhook || event.askedBy === "api" || (event.askedBy === "public" && isPublic)) &&
        (backfill || !event.importedAt) &&
        on.matches(event),
    );
  }

  /** Those that were in force when the event's first copy was stored. */
  actionsFor({ event, sequenceId }: Entry): Promise<Action[]> {
    return this.#debuts.inForceAt(this.actionsOn(event), sequenceId);
  }

  /** Of all who judge an event that came with a question, the first to record a verdict is right. */
  async answer(
    actions: Action[],
    occasion: string,
    observation: ProfileSnapshot,
    event: Event,
  ): Promise<Fired[]> {
    const { store } = this.#context;
    const row = verdictRow(occasion, "asked");
    for (;;) {
      const recorded = await getOne(store, row);
      if (recorded !== undefined) return decodeVerdict(recorded).fired;
      const fired = await this.fire(actions, occasion, observation, event);
      const verdict = verdictOf(fired, observation);
      await this.#mention(mentionRows(anchorKeyOf(occasion), verdict.keys));
      if (await store.compareAndSet(row, undefined, JSON.stringify(verdict))) return fired;
    }
  }

  /** Those of the actions whose conditions hold and whose caps allow it. */
  async fire(
    actions: Action[],
    occasion: string,
    { person, profile, now }: ProfileSnapshot,
    event?: Event,
  ): Promise<Fired[]> {
    const scope: ActionScope = { profile, now, event };
    const fired = actions.map(async (action) => {
      const id = firingId(action.name, occasion);
      if (!action.holds(scope) || !(await this.#caps.spend(action, person, id, now))) return [];
      this.#firings.note({ id, action: action.name, profile: person.id, time: now });
      return [{ name: action.name, payload: bounded(action.payload(scope)) }];
    });
    return (await Promise.all(fired)).flat();
  }

  /** A person's earlier decisions have written most of these rows, and reading them is quicker than a sync. */
  async #mention(rows: Mutation[]): Promise<void> {
    const { store } = this.#context;
    const stored = rows.length > 0 ? await store.get(rows) : [];
    const missing = rows.filter((_, index) => stored[index] === undefined);
    if (missing.length > 0) await store.write(missing);
  }
}

function bounded(payload: Json): Json {
  return JSON.stringify(payload).length > MAX_PAYLOAD_CHARACTERS ? null : payload;
}
