// The server keeps no catalogue of events and traits, so menus are made from the definitions and from a sample.
import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { audiencesOfType } from "../../api/entities.ts";
import { call, hasStatus } from "../../api/http.ts";
import { useConfig } from "../../api/queries.ts";
import type { Answers, Config, Entity, EntityType, Event, Json, Profile } from "../../api/types.ts";
import { definitionsIn } from "../definitions.ts";
import { useMissingRight } from "../rights.tsx";
import { entityNamesOf, sampleEntities } from "./entity-names.ts";
import { isPlainName, pathOf } from "./expressions.ts";

const HISTORIES = 10;
const MAX_DEPTH = 3;
const MAX_VALUES = 50;
const KEPT_MS = 60_000;

/** Some values of each field, by its path. */
type Fields = Map<string, Set<string>>;

export interface Known {
  /** The type that these names are for. It is empty for people. */
  entity: string;
  /** The properties of each event, by its name. */
  events: Map<string, Fields>;
  traits: Fields;
  purposes: string[];
  attributes: string[];
  audiences: Config["audiences"];
  /** Until it has been read, only what the definitions name is known. */
  sample: Sample | undefined;
  isLoading: boolean;
}

interface Sample {
  events: Event[];
  profiles: Profile[];
  entities: Entity[];
}

export function useKnown(entity = ""): Known {
  const config = useConfig();
  const missingRight = useMissingRight("query");
  const { data, isLoading } = useQuery({
    queryKey: ["known", config.entities],
    queryFn: ({ signal }) => readSample(config.entities, signal),
    enabled: !missingRight,
    staleTime: KEPT_MS,
    refetchOnWindowFocus: false,
  });
  const names = useMemo(
    () => (entity ? namesOfType(entity, config, data) : namesOfPeople(config, data)),
    [entity, config, data],
  );
  return { ...names, entity, sample: data, isLoading };
}

async function readSample(types: EntityType[], signal: AbortSignal): Promise<Sample> {
  const body = { definitions: "audiences: {}" };
  const [latest, preview] = await Promise.all([
    call<Answers["LatestEvents"]>("/events?limit=300", { signal }),
    call<Answers["Preview"]>("/preview", { method: "POST", body, signal }),
  ]);
  const profiles = "sample" in preview ? preview.sample.profiles : [];
  // The latest events begin when the server started, so the longest histories add to them.
  const histories = await Promise.all(
    profiles
      .toSorted((a, b) => b.eventCount - a.eventCount)
      .slice(0, HISTORIES)
      .map(({ id }) =>
        call<Answers["EventPage"]>(`/profiles/${id}/events`, { signal }).catch((error) => {
          if (hasStatus(error, 404)) return { events: [] };
          throw error;
        }),
      ),
  );
  const entities = await sampleEntities(types, { profiles, events: latest.events }, signal);
  return { profiles, entities, events: [latest, ...histories].flatMap(({ events }) => events) };
}

type Names = Omit<Known, "entity" | "sample" | "isLoading">;

function namesOfType(type: string, config: Config, sample: Sample | undefined): Names {
  const audiences = audiencesOfType(config, type);
  const traits: Fields = new Map();
  for (const { condition } of audiences) addNamed(traits, "traits", condition);
  for (const entity of sample?.entities ?? []) if (entity.type === type) addSeen(traits, entity.traits);
  const attributes = config.entities.find(({ name }) => name === type)?.attributes.filter(isPlainName) ?? [];
  const { events } = namesOfPeople(config, sample);
  return { events, traits, purposes: [], attributes: ["key", ...attributes], audiences };
}

function namesOfPeople(config: Config, sample: Sample | undefined): Names {
  const { definitions } = config;
  const ofEntities = entityNamesOf(config, sample?.entities ?? []);
  const events = new Map<string, Fields>();
  const traits: Fields = new Map();
  const purposes: Fields = new Map();
  const propertiesOf = (event: string): Fields => {
    if (!events.has(event)) events.set(event, new Map());
    return events.get(event) as Fields;
  };

  const attributes = (definitionsIn(definitions) ?? []).filter(({ section }) => section === "attributes");
  addNamed(traits, "traits", definitions);
  addNamed(purposes, "consent", definitions);
  for (const { value } of attributes)
    for (const event of [(value as { event?: string | string[] }).event ?? []].flat())
      addNamed(propertiesOf(event), "properties", JSON.stringify(value));

  for (const event of sample?.events ?? []) {
    addSeen(propertiesOf(event.event), event.properties);
    if (event.type === "identify") addSeen(traits, event.traits);
  }
  for (const profile of sample?.profiles ?? []) {
    addSeen(traits, profile.traits);
    // A purpose has one spelling in a question, and that of the definitions comes first.
    for (const purpose of Object.keys(profile.consent).map((key) => pathOf([key])))
      if (![...purposes.keys()].some((other) => other.toLowerCase() === purpose.toLowerCase()))
        purposes.set(purpose, new Set());
  }
  return {
    events,
    traits,
    purposes: [...purposes.keys()],
    attributes: [
      ...attributes.map(({ name }) => name).filter(isPlainName),
      ...ofEntities.keys,
      ...ofEntities.attributes,
      ...ofEntities.traits,
    ],
    audiences: [
      ...config.audiences.filter(({ entity }) => !entity),
      // To a person, an entity's audience has no other condition than its name.
      ...ofEntities.audiences.map((name) => ({ name, condition: name })),
    ],
  };
}

function addNamed(fields: Fields, root: string, text: string): void {
  // A last part with a bracket after it is a function.
  for (const [, path = ""] of text.matchAll(new RegExp(`(?<![.\\w])${root}((?:\\.\\w+\\b(?!\\())+)`, "g")))
    fields.set(path.slice(1), new Set());
}

function addSeen(fields: Fields, value: Json | undefined, keys: string[] = []): void {
  const isMap = typeof value === "object" && value !== null && !Array.isArray(value);
  if (isMap && keys.length < MAX_DEPTH) {
    for (const [key, inner] of Object.entries(value)) if (key) addSeen(fields, inner, [...keys, key]);
  } else if (keys.length > 0) {
    const values = fields.get(pathOf(keys)) ?? new Set();
    if (typeof value !== "object" && values.size < MAX_VALUES) values.add(String(value));
    fields.set(pathOf(keys), values);
  }
}

export function sorted(names: Iterable<string> = []): string[] {
  return [...names].sort((a, b) => a.localeCompare(b));
}
