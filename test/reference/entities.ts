import { figuresOf } from "./attributes.ts";
import { compareEvents, eventScope } from "./events.ts";
import { evaluate } from "./expressions.ts";
import { cleanId } from "./identifiers.ts";
import type { Config, Entity, Event, Json } from "./types.ts";

/** One trait that an event gives to an entity. */
export interface Setting {
  type: string;
  key: string;
  trait: string;
  value: Json;
  event: Event;
}

/** The keys of one type that an event gives, in its own order. */
export function keysOf(event: Event, type: string, config: Config): string[] {
  const found = evaluate(config.entities[type].key, eventScope(event, config));
  const keys = (Array.isArray(found) ? found : [found]).map((each) => cleanId(each, config));
  return [...new Set(keys.filter((key) => key !== undefined))];
}

/** Every entity that an event names, with the types in the order of the configuration. */
export function entitiesNamedBy(event: Event, config: Config): { type: string; key: string }[] {
  return Object.keys(config.entities ?? {}).flatMap((type) =>
    keysOf(event, type, config).map((key) => ({ type, key })),
  );
}

/** For each type, the first key of the latest event that has one. The events come oldest first. */
export function ownEntities(events: Event[], config: Config): Record<string, string> {
  return Object.fromEntries(
    events.flatMap((event) => entitiesNamedBy(event, config).reverse()).map(({ type, key }) => [type, key]),
  );
}

export function settingsIn(event: Event, config: Config): Setting[] {
  const traits = ["group", "identify"].includes(event.type) ? event.traits : event.properties;
  return entitiesNamedBy(event, config)
    .filter(({ type }) => [config.entities[type].traits_from].flat().includes(event.event))
    .flatMap((name) => Object.entries(traits).map(([trait, value]) => ({ ...name, trait, value, event })));
}

/** Of each trait of each entity, the latest. */
export function latestSettings(settings: Setting[]): Setting[] {
  const oldestFirst = settings.toSorted((a, b) => compareEvents(a.event, b.event));
  return [
    ...new Map(oldestFirst.map((each) => [JSON.stringify([each.type, each.key, each.trait]), each])).values(),
  ];
}

/** `events` are those that count in its figures, oldest first. */
export function describeEntity(
  { type, key }: { type: string; key: string },
  { events, settings }: { events: Event[]; settings: Setting[] },
  now: number,
  config: Config,
): Entity | undefined {
  const traits = Object.fromEntries(
    latestSettings(settings).flatMap(({ trait, value }) => (value === null ? [] : [[trait, value]])),
  );
  if (events.length === 0 && Object.keys(traits).length === 0) return undefined;
  const { attributes, audiences } = config.entities[type];
  const own = { ...config, attributes, audiences };
  const isoOf = (event?: Event) => (event ? new Date(event.time).toISOString() : null);
  return {
    type,
    key,
    ...figuresOf("", events, traits, now, own, { key }),
    eventCount: events.length,
    firstSeen: isoOf(events.at(0)),
    lastSeen: isoOf(events.at(-1)),
  };
}

/** What `company` and `company.x` give in an expression about a person. */
export function entityNames(
  type: string,
  key: string | undefined,
  entity: Entity | undefined,
  config: Config,
) {
  const audiences = Object.keys(config.entities[type].audiences ?? {}).map((name) => [
    name,
    entity?.audiences.includes(name) ?? false,
  ]);
  const members = { ...entity?.attributes, ...Object.fromEntries(audiences), traits: entity?.traits, key };
  return { [type]: key ?? null, [`${type}.`]: members };
}
