import type { AudienceVerdict } from "../../core/config/definitions.ts";
import type { Entity, EntityType } from "../../core/entities/entity.ts";
import {
  entityIdOf,
  idOfEntity,
  isEntityId,
  isPersonKey,
  isUnownedLog,
  unownedLogOf,
} from "../../core/entities/ids.ts";
import { UUID } from "../../core/identity/identifier.ts";
import { isSameEvent } from "../../core/sort-key.ts";
import { groupBy, mapAtMost } from "../../util/groups.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import { asPerson } from "../identity/subjects.ts";
import type { Entry } from "../storage/event-log.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import type { Profile } from "./profile-snapshot.ts";
import type { ProfileParts, Profiles } from "./profiles.ts";
import type { ShownEvent, TimelineRequest } from "./timeline.ts";

/** One page of an entity's people looks at this many of its events. */
const SEARCHED_EVENTS = 2000;
const PARALLEL_SENDERS = 16;

/** What the API can ask about entities. The type must be in force. */
export class Entities {
  readonly #parts: ProfileParts;
  readonly #profiles: Profiles;

  constructor(parts: ProfileParts, profiles: Profiles) {
    this.#parts = parts;
    this.#profiles = profiles;
  }

  async read(type: EntityType, key: string, at?: number): Promise<Entity | undefined> {
    this.#parts.coordinator.checkReady();
    return (await this.#profiles.observeEntity(type, key, { at }))?.entity;
  }

  async explain(type: EntityType, key: string, at?: number): Promise<AudienceVerdict[] | undefined> {
    this.#parts.coordinator.checkReady();
    const snapshot = await this.#profiles.observeEntity(type, key, { at });
    return snapshot && type.definitions.explain(snapshot.subject);
  }

  /** Undefined if there is no such entity. */
  async idOf(type: EntityType, key: string): Promise<string | undefined> {
    return (await this.read(type, key)) && idOfEntity(this.#parts.keyOf, type.name, key);
  }

  /** The names of its traits, and how many unowned events are anchored on it. */
  async previewErasure(
    type: EntityType,
    key: string,
  ): Promise<{ traits: string[]; eventCount: number } | undefined> {
    const entity = await this.read(type, key);
    if (!entity) return undefined;
    const log = unownedLogOf(idOfEntity(this.#parts.keyOf, type.name, key));
    const unowned = await this.#profiles.observe(asPerson(log, entity), {});
    return { traits: Object.keys(entity.traits), eventCount: unowned?.profile.eventCount ?? 0 };
  }

  /** The entities of any type that have this key, or this id. */
  async search(value: string): Promise<Entity[]> {
    const { config, entities } = this.#parts;
    const id = value.toLowerCase();
    const isId = UUID.test(id) && (isEntityId(id) || isUnownedLog(id));
    const [named] = isId ? await entities.namesOf([entityIdOf(id)]) : [];
    const types = config.definitions.entityTypes.filter(
      ({ name }) => !config.building.some((type) => type.name === name),
    );
    const found = await Promise.all(
      types.map((type) => this.read(type, type.name === named?.type ? named.key : value)),
    );
    return found.filter((entity) => entity !== undefined);
  }

  async events(type: EntityType, key: string, page: TimelineRequest): Promise<Page<ShownEvent> | undefined> {
    if (!type.counts(key)) return undefined;
    const events = await this.#profiles.eventsAt(idOfEntity(this.#parts.keyOf, type.name, key), page);
    return events ?? ((await this.read(type, key)) && { items: [], next: undefined });
  }

  /**
   * The people whose entity it is, the most recent first. Each is listed at their latest event with a key of this type,
   * so the entity's timeline serves as the index. A page can be short and still have a next one.
   */
  async people(
    type: EntityType,
    key: string,
    { limit, cursor }: PageRequest,
  ): Promise<Page<Profile> | undefined> {
    if (!type.counts(key)) return undefined;
    const id = idOfEntity(this.#parts.keyOf, type.name, key);
    const page = await this.#profiles.entriesAt(id, { limit: SEARCHED_EVENTS, cursor });
    if (!page) return (await this.read(type, key)) && { items: [], next: undefined };
    const resolver = new IdentityResolver(this.#parts, { remembers: true });
    const bySender = groupBy(
      page.items.filter(({ anchorKey }) => isPersonKey(anchorKey)),
      ({ anchorKey }) => anchorKey,
    );
    const latest = [...bySender.values()].map(([first]) => first as Entry);
    const items: Profile[] = [];
    while (latest.length > 0 && items.length < limit) {
      const turn = latest.splice(0, limit - items.length);
      const found = await mapAtMost(turn, PARALLEL_SENDERS, async ({ anchorKey, order }) => {
        const person = await resolver.find(anchorKey);
        const snapshot = person && (await this.#profiles.observe(person, {}));
        const [own, since] = (snapshot?.subject.resultOf(type.latestKey).value ?? []) as string[];
        // An entity may count another copy of the event than its sender does, if that came during a build.
        return own === key && isSameEvent(since as string, order) ? snapshot?.profile : undefined;
      });
      items.push(...found.filter((profile) => profile !== undefined));
      if (items.length === limit && latest.length > 0) return { items, next: turn.at(-1)?.order };
    }
    return { items, next: page.next };
  }
}
