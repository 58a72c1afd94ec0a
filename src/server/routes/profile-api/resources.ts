import type { Event } from "../../../core/event.ts";
import { type Identifier, typeNameOf, valueOfIdentifier } from "../../../core/identity/identifier.ts";
import { compareText, isObject, type Json } from "../../../core/json.ts";
import { isoTime } from "../../../core/timestamp.ts";
import type {
  Engine,
  Page,
  PageRequest,
  Profile,
  ShownEvent,
  TimelineRequest,
} from "../../../engine/engine.ts";
import { encodeCursor } from "../../http/query.ts";
import { asStored, findOrigins } from "./origins.ts";
import type { Parameters } from "./parameters.ts";

const DEFAULT_TRAITS = 10;
const MAX_TRAITS = 200;
const MAX_ITEMS = 100;

interface Call {
  engine: Engine;
  profile: Profile;
  parameters: Parameters;
  /** Of the list, by the profile's id. */
  url: string;
}

interface Trait {
  value: Json;
  kind?: "audience" | "computed_trait";
}

interface Resource {
  query: string[];
  read(call: Call): Promise<object>;
}

/** `external_ids` and `metadata` always answer in their verbose form. */
export const RESOURCES: Record<string, Resource> = {
  traits: { query: ["include", "class", "verbose", "limit", "next"], read: traits },
  external_ids: { query: ["include", "verbose", "limit", "next"], read: externalIds },
  events: { query: ["include", "exclude", "start", "end", "sort", "limit", "next"], read: events },
  metadata: { query: ["verbose"], read: metadata },
};

async function traits({ engine, profile, parameters, url }: Call): Promise<object> {
  const request = parameters.page(DEFAULT_TRAITS, MAX_TRAITS);
  const include = parameters.names("include");
  const kind = parameters.choice("class", ["audience", "computed_trait"]);
  const isVerbose = parameters.choice("verbose", ["true", "false"]) === "true";

  const all = new Map<string, Trait>();
  // A sender can set any trait, so one must not pass for an attribute or an audience.
  for (const [name, value] of Object.entries(profile.traits ?? {})) all.set(name, { value });
  for (const [name, value] of Object.entries(profile.attributes))
    all.set(name, { value, kind: "computed_trait" });
  for (const { name } of engine.config.definitions.audiences)
    all.set(name, { value: profile.audiences.includes(name), kind: "audience" });
  const names = [...all]
    .filter(
      ([name, trait]) =>
        trait.value !== null && (!kind || trait.kind === kind) && (include?.includes(name) ?? true),
    )
    .map(([name]) => name);
  const { items, next } = pageAmong(names, request, compareText);

  const origins = await findOrigins(engine, profile.id, {
    names: isVerbose ? items.filter((name) => !all.get(name)?.kind) : [],
    isOldestFirst: false,
    namesIn: (event) =>
      event.type === "identify" && isObject(event.traits) ? Object.keys(event.traits) : [],
  });
  const shown = (name: string): Json => {
    const { value, kind } = all.get(name) as Trait;
    if (!isVerbose) return value;
    const { source = "", time = kind ? isoTime(engine.clock()) : profile.firstSeen } =
      origins.get(name) ?? {};
    return { value, source_id: source, updated_at: time };
  };
  return {
    traits: Object.fromEntries(items.map((name) => [name, shown(name)])),
    cursor: cursorOf(url, request, next),
  };
}

async function externalIds({ engine, profile, parameters, url }: Call): Promise<object> {
  const { identity } = engine.config;
  const request = parameters.page(MAX_ITEMS, MAX_ITEMS);
  const include = parameters.names("include");
  const identifiers = profile.identifiers
    .filter(({ type }) => include?.includes(type) ?? true)
    .map(({ type, value }) => `${type}:${value}`);
  const { items, next } = pageAmong(identifiers, request, identity.compare);
  const origins = await findOrigins(engine, profile.id, {
    names: items,
    isOldestFirst: true,
    namesIn: (event) => identity.identifiersOf(event),
  });
  const data = items.map((identifier) => {
    const { id = "", source = "", time = profile.lastSeen } = origins.get(identifier) ?? {};
    return { ...externalIdOf(identifier), source_id: source, created_at: time, first_message_id: id };
  });
  return { data, cursor: cursorOf(url, request, next) };
}

async function events({ engine, profile, parameters, url }: Call): Promise<object> {
  const { limit, cursor } = parameters.page(MAX_ITEMS, MAX_ITEMS);
  const [include, exclude] = [parameters.names("include"), parameters.names("exclude")];
  const isWanted = ({ event }: Event): boolean =>
    (include?.includes(event) ?? true) && !exclude?.includes(event);
  const selection = {
    isOldestFirst: parameters.choice("sort", ["asc", "desc"]) === "asc",
    from: parameters.time("start"),
    until: parameters.time("end"),
    wanted: include || exclude ? isWanted : undefined,
  };

  // A program may take a short page for the last, so the search goes on until the page is full.
  const found: ShownEvent[] = [];
  let next = cursor;
  do {
    const request: TimelineRequest = { ...selection, limit: limit - found.length, cursor: next };
    const page = await engine.profiles.events(profile.id, request);
    found.push(...(page?.items ?? []));
    next = page?.next;
  } while (found.length < limit && next !== undefined);

  const data = found.map((event) => ({
    message_id: event.id,
    type: event.type,
    event: event.event,
    timestamp: event.time,
    properties: event.properties,
    context: event.context,
    source_id: event.source,
    external_ids: engine.config.identity.identifiersOf(asStored(event)).map(externalIdOf),
    related: { users: profile.id },
  }));
  return { data, cursor: cursorOf(url, { limit }, next) };
}

async function metadata({ engine, profile }: Call): Promise<object> {
  const ends: TimelineRequest[] = [true, false].map((isOldestFirst) => ({ limit: 1, isOldestFirst }));
  const pages = await Promise.all(ends.map((request) => engine.profiles.events(profile.id, request)));
  const [first, last] = pages.map((page) => page?.items[0]);
  const { retention } = engine.config;
  return {
    metadata: {
      created_at: profile.firstSeen,
      updated_at: profile.lastSeen,
      expires_at:
        retention.lengthMs === undefined ? null : isoTime(retention.expiryOf(Date.parse(profile.lastSeen))),
      first_message_id: first?.id ?? "",
      first_source_id: first?.source ?? "",
      last_message_id: last?.id ?? "",
      last_source_id: last?.source ?? "",
    },
  };
}

function externalIdOf(identifier: Identifier): object {
  return {
    id: valueOfIdentifier(identifier),
    type: typeNameOf(identifier),
    collection: "users",
    encoding: "none",
  };
}

function pageAmong(
  names: string[],
  { limit, cursor }: PageRequest,
  compare: (a: string, b: string) => number,
): Page<string> {
  const rest = names.filter((name) => cursor === undefined || compare(name, cursor) > 0).sort(compare);
  return { items: rest.slice(0, limit), next: rest.length > limit ? rest[limit - 1] : undefined };
}

function cursorOf(url: string, { limit }: PageRequest, next: string | undefined): object {
  return { url, has_more: next !== undefined, next: encodeCursor(next) ?? "", limit };
}
