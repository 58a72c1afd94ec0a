import type { Setting } from "../aggregates/traits.ts";
import type { Config } from "../config/config.ts";
import type { Definitions } from "../config/definitions.ts";
import type { Event } from "../event.ts";
import type { JsonObject } from "../json.ts";
import type { Measure } from "../measure.ts";
import type { Edition } from "./edition.ts";
import { type EntityName, isEntityId, isPersonKey, tagIn } from "./ids.ts";

/** A kind of thing, other than a person, that events name. */
export interface EntityType {
  name: string;
  tag: string;
  edition: Edition;
  /** Its audiences' names begin with the type's, as in `company.qualified`. */
  definitions: Definitions;
  /** What its events say of its traits. */
  traits: Measure;
  /** A measure of people. Its result is the key that their latest such event names, and that event's sort key. */
  latestKey: Measure;
  keysOf(event: Event): string[];
  /** False for a key that `identity.ignore` names. */
  counts(key: string): boolean;
}

/** What expressions can read of an entity. Its audiences go by their short names. */
export interface EntityFigures {
  traits: JsonObject;
  attributes: JsonObject;
  audiences: string[];
}

export interface Entity extends EntityName, EntityFigures {
  eventCount: number;
  /** Null if only its traits are left. */
  firstSeen: string | null;
  lastSeen: string | null;
}

/** What is known of an entity besides its events. */
export interface EntityFacts extends EntityName {
  /** The traits whose events have been deleted. */
  keptTraits: Setting[];
  /** Traits from before this time have been erased. */
  erasedAt: number;
  /** When it last lost events to an erasure, or 0. */
  purgedAt: number;
}

/** One thing that an expression about a person reads of their entity. */
export interface EntityRead {
  type: string;
  kind: "audience" | "attribute" | "traits";
  /** As it is written, such as `company.seats`. */
  name: string;
  isPublic: boolean;
}

export function qualified(type: string, audience: string): string {
  return `${type}.${audience}`;
}

export function shortNameOf(audience: string): string {
  return audience.slice(audience.indexOf(".") + 1);
}

type Defining = Pick<Config, "definitions" | "building" | "bareDefinitions">;

/** The type of an entity's id: the one in force, or else the one that is being built. */
export function typeOfEntity({ definitions, building }: Defining, id: string): EntityType | undefined {
  const tag = tagIn(id);
  return (
    definitions.entityTypes.find((type) => type.tag === tag) ?? building.find((type) => type.tag === tag)
  );
}

/** The attributes and audiences that apply to whoever has this key. */
export function definitionsOf(config: Defining, key: string): Definitions {
  if (isPersonKey(key)) return config.definitions;
  return (isEntityId(key) ? typeOfEntity(config, key)?.definitions : undefined) ?? config.bareDefinitions;
}

/** Those of people, and those of each entity type. */
export function allDefinitions({
  definitions,
  building,
}: Pick<Config, "definitions" | "building">): Definitions[] {
  return [definitions, ...[...definitions.entityTypes, ...building].map((type) => type.definitions)];
}

export function allAudiences(config: Pick<Config, "definitions" | "building">): Definitions["audiences"] {
  return allDefinitions(config).flatMap(({ audiences }) => audiences);
}

export function allMeasures(config: Pick<Config, "definitions" | "building">): Measure[] {
  return allDefinitions(config).flatMap(({ measures }) => measures);
}

/** The types that events are to name: those being built take the place of their earlier editions. */
export function wantedTypes({
  definitions,
  building,
}: Pick<Config, "definitions" | "building">): EntityType[] {
  const inForce = definitions.entityTypes.filter(({ name }) => !building.some((type) => type.name === name));
  return [...inForce, ...building];
}

/** For an action on an event: the entity that the event names, or else the person's. */
export function keyInPlay(
  type: EntityType,
  own: JsonObject | undefined,
  event: Event | undefined,
): string | undefined {
  return (event && type.keysOf(event)[0]) ?? (own?.[type.name] as string | undefined);
}
