import { laterText } from "../../core/json.ts";
import { hasName, type NameSet } from "../../core/name-set.ts";
import { quickHash } from "../../util/quick-hash.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { OutsideStatement } from "../profiles/attribute-reader.ts";
import type { ReadEntity } from "../profiles/entity-facts.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { duplicateKeyOf, type Entry } from "../storage/event-log.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import type { Counted, Past } from "../storage/published.ts";
import {
  movedBack,
  type SequenceId,
  sequenceIdJustBefore,
  timeOfSequenceId,
} from "../storage/sequence-ids.ts";
import { MAX_REMEMBERED_IDS } from "./active-profile.ts";
import type { Following } from "./following.ts";
import type { LiveEvent } from "./hooks.ts";
import { countedTest, isAmong, nameOfRow } from "./pasts.ts";
import { newStatementTest } from "./watched-consent.ts";

/** Sorts after every sequence id. */
const NO_BOUND = "~";
/** A row of a commit that was cut off has landed by then, if it ever will. */
export const LATEST_LANDING_MS = 4 * 3_600_000;
/** This bounds the memory that one read holds, when a profile has very many new events. */
const MAX_RIVAL_EVENTS = 256;

export interface ReadingPlan {
  person: NamedPerson;
  pasts: Map<string, Past>;
  /** What was counted of the keys that the profile has just lost. */
  lost: Map<string, Counted>;
  now: number;
  /** Rows that the work log has just reported as cut off. */
  doubtful: EventRowAddress[];
  /** Every acknowledged row up to here was visible before the person's links were read. */
  visibleThrough: SequenceId;
  /** Every row up to here has been counted, whatever the published rows say. */
  countedThrough: SequenceId;
  /** A row can have a sequence id this much earlier than one that was acknowledged before it. */
  skewMs: number;
  readEntity: ReadEntity;
  rivalNames: NameSet;
}

/**
 * One read of a person's events, which notes those that no earlier update has counted. It can then read the baseline:
 * the same events without the live ones among those.
 */
export class Reading {
  /** Undefined if the person has no events. */
  current: ProfileSnapshot | undefined;
  /** All that this read has counted. */
  readonly counted: Counted;
  /** Hashes of the ids of the events that were read one by one. It stops growing just past the limit. */
  readonly idHashes: number[] = [];
  /** The anchors that have any new event. */
  readonly keysWithNews = new Set<string>();
  /** The new live events that have one of the plan's `rivalNames`. */
  readonly rivalEvents: LiveEvent[] = [];
  /** The first row of history that is new. */
  firstHistory: SequenceId | undefined;
  /** Whether some of the new history comes from the build of an entity type, and so from an edit. */
  hasBuiltHistory = false;
  /** Set if audiences read those of entities. */
  following: Following | undefined;
  readonly #profiles: Profiles;
  readonly #plan: ReadingPlan;
  /** For each anchor that has new live events, the first row with one. */
  readonly #firstLive = new Map<string, SequenceId>();
  readonly #keysWithBaseline = new Set<string>();
  readonly #keysWithCounted = new Set<string>();
  /** The rows that no update can be relied on to have seen, however old they are. */
  readonly #doubtful: EventRowAddress[];
  /** For each anchor, whether earlier updates had counted a row. A busy anchor can list thousands. */
  readonly #earlier = new Map<string, (row: EventRowAddress) => boolean>();
  /** The names of `counted.rows`. */
  readonly #laterRows = new Set<string>();
  readonly #isNewStatement: (statement: OutsideStatement) => boolean;
  /** Live events after this bound are new, even if an update has counted them. */
  readonly #recountAfter: SequenceId;
  #lastCountedLive: SequenceId = "";
  /** The names of the baseline events of which an earlier copy may land during this update. */
  readonly #replaceable = new Set<string>();
  /** No row up to here can land during this update. */
  readonly #landedThrough: SequenceId;
  #baselines: Map<string, Promise<ProfileSnapshot | undefined>> | undefined;

  private constructor(profiles: Profiles, plan: ReadingPlan, recountAfter: SequenceId) {
    this.#recountAfter = recountAfter;
    this.#profiles = profiles;
    this.#plan = plan;
    this.#isNewStatement = newStatementTest(plan.pasts);
    this.#doubtful = [...plan.doubtful];
    for (const { counted } of plan.pasts.values()) this.#doubtful.push(...counted.missing);
    const missing = this.#doubtful.filter(
      (row, index) =>
        timeOfSequenceId(row.sequenceId) + LATEST_LANDING_MS > plan.now &&
        !isAmong(this.#doubtful.slice(0, index), row),
    );
    this.#landedThrough = missing.map(({ sequenceId }) => sequenceId).reduce(earlierOf, plan.visibleThrough);
    this.counted = { through: plan.visibleThrough, rows: [], missing };
  }

  static async of(profiles: Profiles, plan: ReadingPlan): Promise<Reading> {
    const reading = await Reading.#read(profiles, plan, NO_BOUND);
    if (!reading.firstHistory) return reading;
    // A quick update sees only the rows that the work log has handed on, so it may have counted a live event without
    // the history that was stored before it. That history belongs in the event's baseline, so the event is new again.
    const bound = movedBack(sequenceIdJustBefore(reading.firstHistory), plan.skewMs);
    return reading.#lastCountedLive > bound ? Reading.#read(profiles, plan, bound) : reading;
  }

  static async #read(profiles: Profiles, plan: ReadingPlan, recountAfter: SequenceId): Promise<Reading> {
    const { person, now, visibleThrough, skewMs } = plan;
    const reading = new Reading(profiles, plan, recountAfter);
    reading.current = await profiles.observe(person, {
      now,
      readEntity: plan.readEntity,
      onEntry: (anchorKey, entry) => reading.#note(anchorKey, entry),
      // A rollup may have taken in events that are new here, and none of those may go unseen.
      revisitAfter: (key) => {
        const newAfter = reading.#doubtful
          .flatMap((row) => (row.anchorKey === key ? sequenceIdJustBefore(row.sequenceId) : []))
          .reduce(earlierOf, earlierOf(reading.countedThroughOf(key), visibleThrough));
        return earlierOf(movedBack(newAfter, skewMs), recountAfter);
      },
    });
    // An entity may have traits from before any of its events.
    const hasKept = reading.current?.subject.entity?.()?.keptTraits.length;
    for (const key of (hasKept ? undefined : reading.current?.rolledUpKeys) ?? person.keys) {
      reading.#keysWithBaseline.add(key);
      reading.#keysWithCounted.add(key);
    }
    return reading;
  }

  /** When the earliest of the new live events was stored. Live news from outside the person counts as just come. */
  get firstLiveAt(): number | undefined {
    if (this.#firstLive.size > 0) return timeOfSequenceId([...this.#firstLive.values()].reduce(earlierOf));
    return this.hasLiveEvent || this.following?.isLive ? this.#plan.now : undefined;
  }

  /** Whether anything live is new besides the time. A consent statement counts, and so does an entity's live event. */
  get hasLiveEvent(): boolean {
    const isStated = this.current?.subject.statements.some(this.#isNewStatement) ?? false;
    return this.#firstLive.size > 0 || isStated || (this.following?.causes.has("event") ?? false);
  }

  /** Whether some of the new events may in fact have been counted already. */
  get isInDoubt(): boolean {
    return this.#doubtful.length > 0;
  }

  /** Whether a row's commit was cut off, so that the row and its links may have landed only now. */
  doubts(row: EventRowAddress): boolean {
    return isAmong(this.#doubtful, row);
  }

  countedThroughOf(key: string): SequenceId {
    return laterText(this.#countedOf(key)?.through ?? "", this.#plan.countedThrough);
  }

  /** The profile that these keys would make of their baseline events, at an instant. Undefined if they have none. */
  baseline(id: string, keys: string[], now: number): Promise<ProfileSnapshot | undefined> {
    const { person, pasts, lost, visibleThrough } = this.#plan;
    // Keys that the person has lost were not read, so they may have events.
    const anchors = keys.filter((key) => this.#keysWithBaseline.has(key) || !pasts.has(key));
    if (anchors.length === 0) return Promise.resolve(undefined);
    const isWhole = anchors.length === this.#keysWithBaseline.size && anchors.every((key) => pasts.has(key));
    if (isWhole && id === person.id && now === this.#plan.now && this.firstLiveAt === undefined)
      return Promise.resolve(this.current);

    const name = `${id} ${now} ${anchors}`;
    const wasRead = countedTest(this.counted);
    this.#baselines ??= new Map();
    const read =
      this.#baselines.get(name) ??
      this.#profiles.observe(
        { ...person, id, keys: anchors },
        {
          now,
          // History that has arrived since the first read would otherwise seem to be undone by a live event.
          accepts: (anchorKey, entry) => {
            const { event, sequenceId } = entry;
            if (!this.#countedOf(anchorKey)) return true;
            if (this.#wasCounted(anchorKey, sequenceId))
              return lost.has(anchorKey) || !this.#isRecounted(entry);
            if (event.importedAt !== undefined && (lost.has(anchorKey) || wasRead({ anchorKey, sequenceId })))
              return true;
            return this.#replaceable.size > 0 && this.#replaceable.has(nameOfEvent(anchorKey, entry));
          },
          acceptsStatement: (statement) => !this.#isNewStatement(statement),
          readEntity: this.following?.baselineOf ?? this.#plan.readEntity,
          rollupsBefore: (key) =>
            earlierOf(
              lost.has(key) ? this.countedThroughOf(key) : (this.#firstLive.get(key) ?? NO_BOUND),
              visibleThrough,
            ),
        },
      );
    this.#baselines.set(name, read);
    return read;
  }

  /** The profile that these keys would make of their counted events, at an instant. */
  async ofCountedEvents(id: string, keys: string[], now: number): Promise<ProfileSnapshot | undefined> {
    if (!keys.some((key) => this.#keysWithCounted.has(key))) return undefined;
    return this.#profiles.observe(
      { ...this.#plan.person, id, keys },
      {
        now,
        accepts: (anchorKey, { event, sequenceId }) =>
          event.isMoved || this.#wasCounted(anchorKey, sequenceId),
        rollupsBefore: (key) => this.countedThroughOf(key),
      },
    );
  }

  #note(anchorKey: string, entry: Entry): void {
    const { event, sequenceId } = entry;
    const row = { anchorKey, sequenceId };
    const { counted } = this;
    if (counted.missing.length > 0) counted.missing = counted.missing.filter((each) => !isAmong([row], each));
    if (sequenceId > counted.through && counted.rows.length < this.#laterRows.add(nameOfRow(row)).size)
      counted.rows.push(row);
    if (this.idHashes.length <= MAX_REMEMBERED_IDS) this.idHashes.push(quickHash(event.id));
    const isNew = !this.#wasCounted(anchorKey, sequenceId);
    const isHistory = event.importedAt !== undefined;
    if (isNew) this.keysWithNews.add(anchorKey);
    if (!isNew || event.isMoved) this.#keysWithCounted.add(anchorKey);
    if (isNew && isHistory) this.firstHistory = earlierOf(this.firstHistory ?? NO_BOUND, sequenceId);
    this.hasBuiltHistory ||= isNew && entry.isBuilt;
    if (!isNew && !isHistory) this.#lastCountedLive = laterText(this.#lastCountedLive, sequenceId);
    if (isHistory || !(isNew || this.#isRecounted(entry))) this.#noteBaseline(anchorKey, entry);
    else this.#noteLive(anchorKey, entry, isNew);
  }

  #noteBaseline(anchorKey: string, entry: Entry): void {
    this.#keysWithBaseline.add(anchorKey);
    if (entry.sequenceId > this.#landedThrough) this.#replaceable.add(nameOfEvent(anchorKey, entry));
  }

  #noteLive(anchorKey: string, entry: Entry, isNew: boolean): void {
    if (!this.#firstLive.has(anchorKey)) this.#firstLive.set(anchorKey, entry.sequenceId);
    const isRival = isNew && hasName(this.#plan.rivalNames, entry.event.event);
    if (isRival && this.rivalEvents.length < MAX_RIVAL_EVENTS) this.rivalEvents.push({ anchorKey, entry });
  }

  #isRecounted({ event, sequenceId }: Entry): boolean {
    return event.importedAt === undefined && sequenceId > this.#recountAfter;
  }

  /** Undefined for a key that another of the earlier profiles has lost. */
  #countedOf(key: string): Counted | undefined {
    return this.#plan.pasts.get(key)?.counted ?? this.#plan.lost.get(key);
  }

  #wasCounted(anchorKey: string, sequenceId: SequenceId): boolean {
    const { countedThrough } = this.#plan;
    const row = { anchorKey, sequenceId };
    if (this.doubts(row)) return false;
    if (sequenceId <= countedThrough) return true;
    const wasCounted = this.#earlier.get(anchorKey) ?? countedTest(this.#countedOf(anchorKey) as Counted);
    this.#earlier.set(anchorKey, wasCounted);
    return wasCounted(row);
  }
}

/** It is the same for every copy of an event. */
function nameOfEvent(anchorKey: string, { event, scope }: Entry): string {
  return anchorKey + scope + duplicateKeyOf(event);
}

function earlierOf(a: SequenceId, b: SequenceId): SequenceId {
  return a < b ? a : b;
}
