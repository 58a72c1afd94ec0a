import type { Subject } from "../../../core/config/definitions.ts";
import type { View } from "../../../core/config/view.ts";
import type { EntityType } from "../../../core/entities/entity.ts";
import { EntityBuilding } from "../../../core/errors.ts";
import { laterText } from "../../../core/json.ts";
import { emptyResult, isRunningTotal, type Measure, type Measured } from "../../../core/measure.ts";
import { sortKeyAt } from "../../../core/sort-key.ts";
import { ALL_TIME, NEVER } from "../../../core/window.ts";
import { NONE } from "../../../util/groups.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import type { ReadEntity } from "../../profiles/entity-facts.ts";
import { Fold } from "../../profiles/fold.ts";
import type { ProfileSnapshot } from "../../profiles/profile-snapshot.ts";
import { type ProfileParts, Profiles } from "../../profiles/profiles.ts";
import { type History, type LongHistory, longHistoryOf, type Span } from "./histories.ts";

/** In a long history each event adds this share of the budget, so that its length alone does not make it too costly. */
const BUDGET_SHARE_PER_EVENT = 1 / 100;

/** A request keeps its configuration, but a reload can retire the rows that it reads. Throws `EntityBuilding`. */
export function checkBuilt({ editions }: ProfileParts, { name, edition }: EntityType): void {
  if (!editions.isBuilt(edition.id)) throw new EntityBuilding(name);
}

/** Gives what a view's expressions need of one person, besides their entities, or of one entity. It writes nothing, and requests no rollups. */
export class Subjects {
  readonly readsConsent: boolean;
  /** Whether the server's rollups have every measure that the view reads. */
  readonly isCoveredByRollups: boolean;
  readonly #parts: ProfileParts;
  readonly #view: View;
  readonly #now: number;
  readonly #keptFrom: number;
  readonly #signal: AbortSignal;
  readonly #narrow: Profiles;
  readonly #whole: Profiles;

  constructor(parts: ProfileParts, view: View, now: number, signal: AbortSignal) {
    const { definitions, entityType, measures, retention } = view;
    const readerOf = (own: View["definitions"]): Profiles => {
      const ofPeople = entityType
        ? { ...parts.config.definitions, entityTypes: [{ ...entityType, definitions: own }] }
        : own;
      return new Profiles(
        { ...parts, config: { ...parts.config, definitions: ofPeople, retention } },
        { request() {} },
      );
    };
    this.readsConsent = measures.some((each) => each === definitions.consentMeasure);
    const inForce = new Set(parts.config.definitions.measures.map(({ hash }) => hash));
    this.isCoveredByRollups = measures.every(({ hash }) => inForce.has(hash));
    this.#parts = parts;
    this.#view = view;
    this.#now = now;
    this.#keptFrom = retention.keptFrom(now);
    this.#signal = signal;
    this.#whole = readerOf(definitions);
    this.#narrow = readerOf({
      ...definitions,
      measures,
      entityReads: NONE,
      audiencesOf: () => ({ audiences: NONE, records: NONE, changesAt: NEVER }),
    });
  }

  /** False if the view reads consent statements that are not among the person's events. */
  canUseHistoryOf({ consentSources }: NamedPerson): boolean {
    return !this.readsConsent || !consentSources?.length;
  }

  /** Each measure is worked out when it is first asked for. Undefined if the person had no events by then. */
  fromHistory(person: NamedPerson, history: History, at: number | undefined): Subject | undefined {
    return this.hasEventBy(history, at) ? this.overHistory(person, history, at) : undefined;
  }

  hasEventBy(history: History, at: number | undefined): boolean {
    return history.hasEventIn(this.#keptFrom, at ?? Number.POSITIVE_INFINITY);
  }

  /** The same, whether or not there were any events. */
  overHistory({ id }: NamedPerson, history: History, at: number | undefined): Subject {
    const now = at ?? this.#now;
    const results = new Map<string, Measured>();
    const resultOf = (measure: Measure): Measured => {
      let result = results.get(measure.hash);
      if (result) return result;
      const since = measure.since && (resultOf(measure.since).value as string);
      const { from, until } = measure.window?.at(now) ?? ALL_TIME;
      // The window of a past instant reaches back to events that have since expired.
      const start = isRunningTotal(measure) ? from : Math.max(from, this.#keptFrom);
      const matches = history.matchesOf(measure, {
        from: laterText(sortKeyAt(start), since ? `${since}!` : ""),
        until: sortKeyAt(at === undefined ? until : Math.min(until, at + 1)),
      });
      const fold = matches.length > 0 ? new Fold(measure, now, this.#keptFrom) : undefined;
      for (const match of matches) fold?.addMatch(match);
      result = fold?.resultOfMatches(since) ?? emptyResult(measure);
      results.set(measure.hash, result);
      return result;
    };
    return { profileId: id, now, resultOf };
  }

  /** The same by the usual read path, which takes any person, and uses the rollups. */
  async fromStore(person: NamedPerson, at: number | undefined): Promise<Subject | undefined> {
    const read = this.readsConsent ? person : { ...person, consentSources: NONE };
    return (await this.#observe(this.#narrow, read, at))?.subject;
  }

  /** It has every attribute and audience, and not only those that the view reads. */
  snapshotOf(
    person: NamedPerson,
    at: number | undefined,
    readEntity: ReadEntity,
  ): Promise<ProfileSnapshot | undefined> {
    return this.#observe(this.#whole, person, at, readEntity);
  }

  longHistoryOf(person: NamedPerson, span: Span): Promise<LongHistory | undefined> {
    this.#view.budget.refill();
    return longHistoryOf(
      this.#parts,
      person,
      this.#view.measures,
      { ...span, keptFrom: this.#keptFrom },
      this.#onEntry,
    );
  }

  async #observe(
    profiles: Profiles,
    person: NamedPerson,
    at: number | undefined,
    readEntity?: ReadEntity,
  ): Promise<ProfileSnapshot | undefined> {
    const { budget, entityType } = this.#view;
    budget.refill();
    const snapshot = await profiles.observe(person, {
      now: this.#now,
      at,
      onEntry: this.#onEntry,
      readEntity,
    });
    if (entityType) checkBuilt(this.#parts, entityType);
    return snapshot;
  }

  readonly #onEntry = (): void => {
    this.#signal.throwIfAborted();
    this.#view.budget.refill(BUDGET_SHARE_PER_EVENT);
  };
}
