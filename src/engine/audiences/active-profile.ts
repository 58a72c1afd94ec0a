import type { Definitions, Membership, Subject } from "../../core/config/definitions.ts";
import type { EntityFigures } from "../../core/entities/entity.ts";
import { sizeOfJson } from "../../core/json.ts";
import { emptyResult, type Measure, type Measured, namesReadBy } from "../../core/measure.ts";
import type { NameSet } from "../../core/name-set.ts";
import { RunningMeasure } from "../../core/running-measure.ts";
import { NONE } from "../../util/groups.ts";
import { quickHash } from "../../util/quick-hash.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import { LONGEST_TAIL_EVENTS } from "../profiles/rollups/advance-rollup.ts";
import type { Entry } from "../storage/event-log.ts";

/**
 * A profile with more events than this outside its rollups is read again, which bounds the search for duplicates. With
 * a bound below the longest tail, a profile with a large rollup would be read for every event.
 */
export const MAX_REMEMBERED_IDS = 2 * LONGEST_TAIL_EVENTS;
const BYTES_PER_MEASURE = 120;
/** What an event typically adds to the summaries, together with its id's hash. */
const BYTES_PER_EVENT = 96;
const EVENTS_PER_WEIGHING = 8;

/** What a membership depends on besides events. When any of it changes, the profile is recomputed. */
interface Surroundings extends Pick<Subject, "statements" | "entity"> {
  entities: ProfileSnapshot["consultedEntities"];
}

const ALONE: Surroundings = { entities: NONE };

/** The summaries that a profile's audiences read, kept in memory so that new events can be added in place. */
export class ActiveProfile {
  /** The anchors whose older events are known only to the dedup index. */
  readonly rolledUpKeys: string[];
  readonly #measures: RunningMeasure[];
  /** Hashes of the ids of all other events that the summaries hold. */
  readonly #idHashes: number[];
  readonly #surroundings: Surroundings;
  readonly #readAt: number;
  readonly #bytesAtRead: number;
  #lastSeen: number;
  #weighedAt = 0;

  private constructor(
    measures: RunningMeasure[],
    idHashes: number[],
    { rolledUpKeys, lastSeen, now }: Pick<ProfileSnapshot, "rolledUpKeys" | "lastSeen" | "now">,
    surroundings: Surroundings = ALONE,
  ) {
    this.#surroundings = surroundings;
    this.#measures = measures;
    this.#bytesAtRead = measures.reduce(
      (total, { summary }) => total + BYTES_PER_MEASURE + sizeOfJson(summary),
      0,
    );
    this.rolledUpKeys = rolledUpKeys.length > 0 ? rolledUpKeys : NONE;
    this.#idHashes = idHashes;
    this.#readAt = now;
    this.#lastSeen = lastSeen;
  }

  static ofSnapshot(snapshot: ProfileSnapshot, idHashes: number[]): ActiveProfile {
    const { consulted, subject } = snapshot;
    const measures = consulted.map((measure) => {
      const startsAfter = measure.since ? (subject.resultOf(measure.since).value as string) : "";
      return new RunningMeasure(measure, subject.resultOf(measure), startsAfter);
    });
    const { statements, entity } = subject;
    const entities = snapshot.consultedEntities;
    const isAlone = statements.length + entities.length === 0 && !entity;
    return new ActiveProfile(
      measures,
      idHashes,
      snapshot,
      isAlone ? ALONE : { statements, entity, entities },
    );
  }

  /** A profile that has only these events. Undefined if they cannot be added in place. */
  static ofEntries(
    definitions: Definitions,
    profileId: string,
    entries: Entry[],
    now: number,
  ): (Membership & { active: ActiveProfile; watched: NameSet }) | undefined {
    const idHashes = entries.map(({ event }) => quickHash(event.id));
    let isExact = entries.length === 1 || new Set(idHashes).size === entries.length;
    const measures: RunningMeasure[] = [];
    const resultOf = (measure: Measure): Measured => {
      for (const known of measures) if (known.measure === measure) return known;
      const running = new RunningMeasure(measure, emptyResult(measure), "");
      let lastSeen = 0;
      for (const { event, order } of entries) {
        isExact &&= running.add(event, order, now, lastSeen);
        lastSeen = Math.max(lastSeen, event.time);
      }
      measures.push(running);
      return running;
    };
    const giveUp = (): undefined => {
      isExact = false;
    };
    const { audiences, records, changesAt } = definitions.audiencesOf({
      profileId,
      now,
      resultOf,
      entity: giveUp,
      entityOf: giveUp,
    });
    if (!isExact) return undefined;
    const lastSeen = entries.reduce((latest, { event }) => Math.max(latest, event.time), 0);
    const active = new ActiveProfile(measures.slice(), idHashes, { rolledUpKeys: NONE, lastSeen, now });
    return {
      audiences,
      records,
      changesAt,
      active,
      watched: namesReadBy(measures.map(({ measure }) => measure)),
    };
  }

  get followsEntities(): boolean {
    return this.#surroundings.entities.length > 0;
  }

  get bytes(): number {
    return this.#bytesAtRead + this.#idHashes.length * BYTES_PER_EVENT;
  }

  /** True now and then while it grows, so that its size need not be taken at every event. */
  hasGrown(): boolean {
    const hasGrown = this.#idHashes.length >= this.#weighedAt + EVENTS_PER_WEIGHING;
    if (hasGrown) this.#weighedAt = this.#idHashes.length;
    return hasGrown;
  }

  /** False once an input has left or entered a window. */
  holdsAt(now: number): boolean {
    return now >= this.#readAt && this.#measures.every(({ changesAt }) => now < changesAt);
  }

  /** Returns false if the event may be a duplicate, or cannot be added in place. This object is then of no more use. */
  add({ event, order }: Entry, now: number): boolean {
    const hash = quickHash(event.id);
    if (this.#idHashes.includes(hash) || this.#idHashes.push(hash) > MAX_REMEMBERED_IDS) return false;
    for (const measure of this.#measures) if (!measure.add(event, order, now, this.#lastSeen)) return false;
    this.#lastSeen = Math.max(this.#lastSeen, event.time);
    return true;
  }

  /** Undefined if a condition now depends on a measure or an entity that it did not have to read before. */
  membership(definitions: Definitions, profileId: string, now: number): Membership | undefined {
    let isKnown = true;
    const resultOf = (wanted: Measure): Measured => {
      for (const running of this.#measures) if (running.measure === wanted) return running;
      isKnown = false;
      return emptyResult(wanted);
    };
    const giveUp = (): undefined => {
      isKnown = false;
    };
    const { statements, entity = giveUp, entities } = this.#surroundings;
    const entityOf = (type: string, key: string): EntityFigures | undefined => {
      const known = entities.find((each) => each.type === type && each.key === key);
      return known ? { traits: {}, attributes: {}, audiences: known.audiences } : giveUp();
    };
    const membership = definitions.audiencesOf({ profileId, now, resultOf, statements, entity, entityOf });
    return isKnown ? membership : undefined;
  }
}
