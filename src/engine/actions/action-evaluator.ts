import type { Action } from "../../core/action.ts";
import type { Event } from "../../core/event.ts";
import type { Store } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { NormalizedEvent } from "../ingest/normalize-event.ts";
import type { Profile, ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { DedupIndex } from "../storage/dedup-index.ts";
import { type Entry, fingerprintOf } from "../storage/event-log.ts";
import type { EventTable } from "../storage/event-table.ts";
import { recordRows } from "../storage/firing-records.ts";
import type { Clock, SequenceId } from "../storage/sequence-ids.ts";
import type { Fired, Verdict } from "../storage/verdicts.ts";
import { hasPayload, idempotencyKeyOf, offerVerdict, readVerdict } from "../storage/verdicts.ts";
import { ActivationTimes } from "./activation-times.ts";
import type { FiringRules, Occasion } from "./firing-rules.ts";
import { firedAmong } from "./step-firings.ts";
import { makeRoomFor } from "./suppressions.ts";

export interface Decision {
  profile: Profile | null;
  actions: Fired[];
}

/** What actions are evaluated against: a profile, and the first stored copy of some of its events, by fingerprint. */
export interface ActionContext {
  snapshot: ProfileSnapshot;
  firstCopies: Map<string, Entry>;
}

interface ActionEvaluatorParts extends IdentityParts {
  store: Store;
  clock: Clock;
  coordinator: Coordinator;
  events: EventTable;
  dedup: DedupIndex;
}

/** Works out which actions an event triggers, and answers requests for decisions. */
export class ActionEvaluator {
  readonly #parts: ActionEvaluatorParts;
  readonly #profiles: Profiles;
  readonly #resolver: IdentityResolver;
  readonly #activationTimes: ActivationTimes;
  readonly #rules: FiringRules;

  constructor(parts: ActionEvaluatorParts, profiles: Profiles, rules: FiringRules) {
    this.#rules = rules;
    this.#parts = parts;
    this.#profiles = profiles;
    this.#resolver = new IdentityResolver(parts);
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
      return {
        profile,
        actions: await this.answer(occasionOf(actions, anchorKey, first, snapshot), first.sequenceId),
      };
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

  /** The actions that this event matches. One with no webhook counts only if the sender will be told of it. */
  actionsOn(event: Event): Action[] {
    const { askedBy } = event;
    return this.#parts.config.actions.filter(
      ({ on, backfill, webhook, isPublic, isPersonal }) =>
        on.type === "event" &&
        (webhook || askedBy === "api" || (askedBy && isPublic && (askedBy === "signed" || !isPersonal))) &&
        (backfill || !event.importedAt) &&
        on.matches(event),
    );
  }

  /** The actions that an event matches, and that were in force when this copy of it was stored. */
  actionsFor({ event, sequenceId }: Entry): Promise<Action[]> {
    return this.#activationTimes.inForceAt(this.actionsOn(event), sequenceId);
  }

  /** For an event that asked for a decision. Requests and the background may race, and the first stored verdict stands. */
  async answer(occasion: Occasion, sequenceId: SequenceId): Promise<Fired[]> {
    const { store, coordinator } = this.#parts;
    const { idempotencyKey, snapshot } = occasion;
    const { id } = snapshot.person;
    for (;;) {
      const recorded = await readVerdict(store, idempotencyKey, "asked");
      if (recorded) return recorded.fired;
      const [records = []] = await this.#rules.fire([occasion]);
      for (const record of records) await makeRoomFor(store, id, record);
      // Whoever races for the verdict writes the same rows, since they are placed by the event's sequence id. They must
      // land no later than the verdict. Where writes land in order, they share its sync.
      const written =
        records.length > 0
          ? store.write(records.flatMap((record) => recordRows(id, sequenceId, record)))
          : undefined;
      if (coordinator.policy.rowsCanLandLate) await written;
      const fired = firedAmong(records);
      const [isFirst] = await Promise.all([
        offerVerdict(store, idempotencyKey, verdictOf(fired, snapshot)),
        written,
      ]);
      if (isFirst) return fired;
    }
  }
}

export function occasionOf(
  actions: Action[],
  anchorKey: string,
  first: Entry,
  snapshot: ProfileSnapshot,
): Occasion {
  const { event } = first;
  const trigger = {
    type: "event",
    event: event.event,
    eventId: event.id,
    time: isoTime(event.time),
  } as const;
  return { actions, trigger, idempotencyKey: idempotencyKeyOf(anchorKey, first), snapshot, event };
}

export function verdictOf(fired: Fired[], { anchorKeys, now }: ProfileSnapshot): Verdict {
  return { fired, at: now, keys: hasPayload(fired) ? anchorKeys : [] };
}
