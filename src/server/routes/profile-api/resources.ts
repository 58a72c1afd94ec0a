import type { Answers } from "../../../api/answers.ts";
import type { QueryOf } from "../../../api/operations.ts";
import { encodeCursor } from "../../../api/parameters.ts";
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
import { asStored, findOrigins } from "./origins.ts";

/** The profile that a request is about. */
export interface Subject {
  engine: Engine;
  profile: Profile;
  /** The path of the list that was asked for, with the profile's id in it. */
  url: string;
}

interface Trait {
  value: Json;
  kind?: "audience" | "computed_trait";
}

export async function traits(
  { engine, profile, url }: Subject,
  query: QueryOf<"getSegmentTraits">,
): Promise<Answers["SegmentTraits"]> {
  const { include, class: kind } = query;
  const request = { limit: query.limit, cursor: query.next };
  const isVerbose = query.verbose === "true";

  const all = new Map<string, Trait>();
  // Attributes and audiences overwrite traits of the same name, because any sender can set a trait.
  for (const [name, value] of Object.entries(profile.traits)) all.set(name, { value });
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

export async function externalIds(
  { engine, profile, url }: Subject,
  query: QueryOf<"getSegmentExternalIds">,
): Promise<Answers["SegmentExternalIds"]> {
  const { identity } = engine.config;
  const { include } = query;
  const request = { limit: query.limit, cursor: query.next };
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

export async function events(
  { engine, profile, url }: Subject,
  query: QueryOf<"getSegmentEvents">,
): Promise<Answers["SegmentEvents"]> {
  const { limit, include, exclude } = query;
  const isWanted = ({ event }: Event): boolean =>
    (include?.includes(event) ?? true) && !exclude?.includes(event);
  const selection = {
    isOldestFirst: query.sort === "asc",
    from: query.start,
    until: query.end,
    wanted: include || exclude ? isWanted : undefined,
  };

  // A caller may mistake a short page for the last one, so the search goes on until the page is full.
  const found: ShownEvent[] = [];
  let next = query.next;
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

export async function metadata({ engine, profile }: Subject): Promise<Answers["SegmentMetadata"]> {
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

function externalIdOf(
  identifier: Identifier,
): Answers["SegmentEvents"]["data"][number]["external_ids"][number] {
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

function cursorOf(
  url: string,
  { limit }: PageRequest,
  next: string | undefined,
): Answers["SegmentTraits"]["cursor"] {
  return { url, has_more: next !== undefined, next: encodeCursor(next) ?? "", limit };
}
