import { LRUCache } from "lru-cache";
import { isRefusal, type Statement } from "../../core/consent/statements.ts";
import { definitionsOf, type EntityType } from "../../core/entities/entity.ts";
import { idOfEntity, isEntityId, isPersonKey } from "../../core/entities/ids.ts";
import { EntityBuilding } from "../../core/errors.ts";
import type { Measure } from "../../core/measure.ts";
import { joined, mapAtMost, NONE } from "../../util/groups.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver, type NamedPerson } from "../identity/identity-resolver.ts";
import { asPerson, findSubject } from "../identity/subjects.ts";
import type { Editions } from "../storage/editions.ts";
import type { Entry } from "../storage/event-log.ts";
import type { Page } from "../storage/page.ts";
import type { Clock, SequenceId } from "../storage/sequence-ids.ts";
import { AttributeReader, type EntryOptions, type OutsideStatement } from "./attribute-reader.ts";
import { addEntities, addFacts, type FactParts, type ReadEntity } from "./entity-facts.ts";
import { type Profile, ProfileSnapshot } from "./profile-snapshot.ts";
import type { RollupTuning } from "./rollups/advance-rollup.ts";
import { StaleRollup } from "./rollups/nodes.ts";
import type { RollupParts } from "./rollups/rollup.ts";
import { Rollup } from "./rollups/rollup.ts";
import type { RollupRequests } from "./rollups/rollup-requests.ts";
import { type ShownEvent, shown, TimelineReader, type TimelineRequest } from "./timeline.ts";

const PARALLEL_ANCHORS = 32;
const REMEMBERED_ENTITIES = 1000;
const ATTEMPTS_WITH_ROLLUPS = 3;
/** Short tails are rolled up once they add up to this many long ones. */
const LONG_TOGETHER_TAILS = 8;
/** A tail that is less than this share of a long one is quicker to read than a rollup. */
const WORTHWHILE_SHARE = 1 / 4;

export interface ProfileParts extends IdentityParts, RollupParts, FactParts {
  clock: Clock;
  tuning: RollupTuning;
  editions: Editions;
}

interface ObserveOptions extends EntryOptions, GatherOptions {
  now?: number;
  at?: number | undefined;
  /** Only the consent statements that it accepts count, besides those of the person's own events. */
  acceptsStatement?: ((statement: OutsideStatement) => boolean) | undefined;
  readEntity?: ReadEntity | undefined;
}

interface GatherOptions {
  early?: EarlyHeads | undefined;
  /** An anchor's rollup is used only if its watermark is before this bound. */
  rollupsBefore?: (anchorKey: string) => SequenceId;
}

/** Rollups whose heads were fetched while the links were read. Some of them turn out to belong to other people. */
type EarlyHeads = Map<string, Promise<Rollup | undefined>>;

interface Reader<Result> {
  addAnchor(rollup: Rollup): Promise<number>;
  result(): Promise<Result>;
}

/** Works out a profile when it is asked for: first the person's identifiers, and then what their events add up to. */
export class Profiles {
  readonly #parts: ProfileParts;
  readonly #resolver: IdentityResolver;
  readonly #rollupRequests: RollupRequests;

  constructor(parts: ProfileParts, rollupRequests: RollupRequests) {
    this.#parts = parts;
    this.#resolver = new IdentityResolver(parts);
    this.#rollupRequests = rollupRequests;
  }

  /** `ref` is `type:value`, or an identifier's key. */
  async read(ref: string, at?: number): Promise<Profile | undefined> {
    return (await this.snapshotOf(ref, at))?.profile;
  }

  async snapshotOf(ref: string, at?: number): Promise<ProfileSnapshot | undefined> {
    const { person, early } = await this.#find(ref);
    return person && this.observe(person, { at, early });
  }

  /** The same for a member of any audience, who may be an entity. */
  async snapshotOfMember(id: string): Promise<ProfileSnapshot | undefined> {
    if (isPersonKey(id)) return this.snapshotOf(id);
    const entity = await findSubject(this.#parts, this.#resolver, id);
    return entity && this.observe(entity, {});
  }

  /** Throws `EntityBuilding` if the type's figures would be partial. */
  observeEntity(
    { name, edition }: EntityType,
    key: string,
    options: Pick<ObserveOptions, "now" | "at">,
  ): Promise<ProfileSnapshot | undefined> {
    const { editions, keyOf } = this.#parts;
    if (!editions.isBuilt(edition.id)) throw new EntityBuilding(name);
    return this.observe(asPerson(idOfEntity(keyOf, name, key), { type: name, key }), options);
  }

  /** It reads each entity once, so it must be short-lived. */
  entityReader(options: Pick<ObserveOptions, "now" | "at">): ReadEntity {
    let reads: LRUCache<string, ReturnType<ReadEntity>> | undefined;
    return (name, key) => {
      reads ??= new LRUCache({ max: REMEMBERED_ENTITIES });
      const read = reads.get(`${name}:${key}`) ?? this.#figuresOf(name, key, options);
      reads.set(`${name}:${key}`, read);
      return read;
    };
  }

  /** The ids of the neighbouring profiles that list this key as a shared identifier. */
  async sharersOf(key: string): Promise<string[]> {
    const { keyOf } = this.#parts;
    const sharesIt = (person: NamedPerson | undefined): person is NamedPerson =>
      person?.shared.some((identifier) => keyOf(identifier) === key) ?? false;
    if (!sharesIt(await this.#resolver.find(key))) return [];
    const neighbours = await this.#resolver.neighboursOf(key);
    const people = await mapAtMost(neighbours, PARALLEL_ANCHORS, (each) => this.#resolver.find(each));
    return people.filter(sharesIt).map(({ id }) => id);
  }

  async events(ref: string, page: TimelineRequest): Promise<Page<ShownEvent> | undefined> {
    const { person, early } = await this.#find(ref);
    return person && shownPage(await this.#timeline(person.keys, early, page));
  }

  /** Only the events that are anchored on one key, or those of one entity. */
  async eventsAt(anchorKey: string, page: TimelineRequest): Promise<Page<ShownEvent> | undefined> {
    return shownPage(await this.entriesAt(anchorKey, page));
  }

  entriesAt(anchorKey: string, page: TimelineRequest): Promise<Page<Entry> | undefined> {
    return this.#timeline([anchorKey], undefined, page);
  }

  /** Undefined if the person has no events. */
  async observe(person: NamedPerson, options: ObserveOptions): Promise<ProfileSnapshot | undefined> {
    const { config, clock } = this.#parts;
    const { at, now = clock(), onEntry, revisitAfter, accepts, amend, acceptsStatement } = options;
    const outside = person.consentSources?.length ? await this.#statementsOf(person, now, at) : NONE;
    const definitions = definitionsOf(config, person.id);
    const read = {
      profileId: person.id,
      needsNoEvent: isEntityId(person.id),
      now: at ?? now,
      isPast: at !== undefined,
      keptFrom: config.retention.keptFrom(now),
      onEntry,
      revisitAfter,
      accepts,
      amend,
      statements: acceptsStatement ? outside.filter(acceptsStatement) : outside,
    };
    const findings = await this.#gather(person.keys, options, () => new AttributeReader(definitions, read));
    if (!findings || (read.needsNoEvent && !(await addFacts(this.#parts, person, findings, at))))
      return undefined;
    if (definitions.entityReads.length > 0)
      await addEntities(
        definitions,
        findings,
        options.readEntity ?? ((name, key) => this.#figuresOf(name, key, { now, at })),
      );
    return new ProfileSnapshot(config, person, findings);
  }

  async #figuresOf(
    name: string,
    key: string,
    options: Pick<ObserveOptions, "now" | "at">,
  ): ReturnType<ReadEntity> {
    const type = this.#parts.config.definitions.entityTypes.find((each) => each.name === name);
    return type && (await this.observeEntity(type, key, options))?.entity;
  }

  async #statementsOf(
    { keys, consentSources = NONE }: NamedPerson,
    now: number,
    at: number | undefined,
  ): Promise<OutsideStatement[]> {
    const measure = this.#parts.config.definitions.consentMeasure as Measure;
    // A contact's refusals count however old its events are, and even if it is no profile.
    const read = { profileId: "", now: at ?? now, isPast: at !== undefined, keptFrom: 0, statements: NONE };
    const sources = consentSources.filter(({ via }) => keys.includes(via));
    const found = await mapAtMost(sources, PARALLEL_ANCHORS, async ({ via, statements, contactKey }) => {
      const contact =
        contactKey === undefined
          ? undefined
          : await this.#gather([contactKey], {}, () => new AttributeReader({ measures: [measure] }, read));
      const ofEvents = (contact?.subject.resultOf(measure).value ?? NONE) as Statement[];
      return [...statements, ...ofEvents.filter(isRefusal)].map((statement) => ({ ...statement, via }));
    });
    return joined(found).filter(({ time }) => at === undefined || time <= at);
  }

  #timeline(
    keys: string[],
    early: EarlyHeads | undefined,
    page: TimelineRequest,
  ): Promise<Page<Entry> | undefined> {
    const { config, clock } = this.#parts;
    return this.#gather(keys, { early }, () => new TimelineReader(page, config.retention.keptFrom(clock())));
  }

  async #find(ref: string): Promise<{ person: NamedPerson | undefined; early: EarlyHeads }> {
    const { coordinator } = this.#parts;
    const { prefetchedHeads } = coordinator.policy;
    coordinator.checkReady();
    const early: EarlyHeads = new Map();
    const fetchEarly = (key: string): void => {
      if (early.size < prefetchedHeads)
        early.set(
          key,
          Rollup.load(this.#parts, key).catch(() => undefined),
        );
    };
    return {
      person: await this.#resolver.find(ref, { onVisit: prefetchedHeads > 0 ? fetchEarly : undefined }),
      early,
    };
  }

  async #gather<Result>(
    keys: string[],
    { early, rollupsBefore }: GatherOptions,
    newReader: () => Reader<Result>,
  ): Promise<Result> {
    const { tuning } = this.#parts;
    const missed = new Set<string>();
    for (let attempt = 1; ; attempt++) {
      const reader = newReader();
      const shortTails = new Map<string, number>();
      try {
        await mapAtMost(keys, PARALLEL_ANCHORS, async (anchorKey) => {
          const stored =
            attempt > ATTEMPTS_WITH_ROLLUPS
              ? Rollup.empty(this.#parts, anchorKey)
              : ((early && (await early.get(anchorKey))) ?? (await Rollup.load(this.#parts, anchorKey)));
          const isTooFar = rollupsBefore && stored.head.through >= rollupsBefore(anchorKey);
          const rollup = isTooFar ? Rollup.empty(this.#parts, anchorKey) : stored;
          const tailSize = await reader.addAnchor(rollup);
          if (tailSize >= rollup.longTail(tuning.longTailEvents))
            this.#rollupRequests.request(anchorKey, "long");
          else shortTails.set(anchorKey, tailSize);
        });
        this.#requestIfLongTogether(shortTails);
        return await reader.result();
      } catch (error) {
        if (!(error instanceof StaleRollup)) throw error;
        // A second failure on the same row means that the rollup is broken. If it had only been replaced, the newer head
        // would not need that row.
        if (missed.has(error.mismatch)) this.#rollupRequests.request(error.anchorKey, "broken");
        missed.add(error.mismatch);
        early?.clear();
      }
    }
  }

  /** A person with hundreds of devices can have many thousands of events, and no long tail. */
  #requestIfLongTogether(tailSizes: Map<string, number>): void {
    if (tailSizes.size <= LONG_TOGETHER_TAILS) return;
    const { longTailEvents } = this.#parts.tuning;
    const worthwhile = [...tailSizes].filter(([, size]) => size >= longTailEvents * WORTHWHILE_SHARE);
    if (worthwhile.reduce((total, [, size]) => total + size, 0) < LONG_TOGETHER_TAILS * longTailEvents)
      return;
    for (const [anchorKey] of worthwhile) this.#rollupRequests.request(anchorKey, "together");
  }
}

function shownPage(page: Page<Entry> | undefined): Page<ShownEvent> | undefined {
  return page && { items: page.items.map(({ event }) => shown(event)), next: page.next };
}
