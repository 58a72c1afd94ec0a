import { randomUUID } from "node:crypto";
import { evaluate, holds, type Scope } from "./expressions.ts";
import { cleanId, cleanValues, nameOf, typesOf } from "./identifiers.ts";
import { eventTime } from "./time.ts";
import type { Config, Event, Json, JsonObject } from "./types.ts";
import { compareText, field, isObject } from "./values.ts";
import { calendarDate } from "./windows.ts";

const TYPES = ["track", "page", "screen", "identify", "group", "alias"];
const MAX_EVENT_BYTES = 512 * 1024;
const MAX_DEPTH = 32;
const MAX_IDENTIFIERS = 20;

/** A message as it arrived. Its identifiers are left unread, since they depend on the configuration. */
export interface Received extends Omit<Event, "ids"> {
  message: JsonObject;
}

export interface IdentifiedEvent extends Event {
  /** Each as `type:value`. */
  anchor: string;
  others: string[];
}

/** The events of one batch that are kept, and those with no identifier, which are kept if they name an entity. */
export function readBatch(body: Json, receivedAt: number, source: string, config: Config): Received[] {
  const batch = field(body, "batch");
  if (!Array.isArray(batch)) return [];
  const kept: Received[] = [];
  for (const [position, sent] of batch.entries()) {
    if (!isObject(sent) || depth(sent) > MAX_DEPTH) continue;
    if (Buffer.byteLength(JSON.stringify(sent)) > MAX_EVENT_BYTES) continue;
    const message = {
      ...sent,
      sentAt: field(body, "sentAt") ?? field(sent, "sentAt"),
      context: { ...objectAt(body, "context"), ...objectAt(sent, "context") },
    };
    const content = readMessage(message, receivedAt, config);
    if (!content) continue;
    const received = { ...content, message, receivedAt, position, source };
    if (isWanted(received, config)) kept.push(received);
  }
  return kept;
}

function depth(value: Json): number {
  if (typeof value !== "object" || value === null) return 0;
  return 1 + Object.values(value).reduce((deepest: number, child) => Math.max(deepest, depth(child)), 0);
}

function objectAt(value: Json, ...path: string[]): JsonObject | undefined {
  const found = field(value, ...path);
  return isObject(found) ? found : undefined;
}

function readMessage(message: JsonObject, receivedAt: number, config: Config) {
  const type = field(message, "type");
  if (typeof type !== "string" || !TYPES.includes(type)) return undefined;
  const event = type === "track" ? field(message, "event") : type;
  if (typeof event !== "string" || event.trim() === "") return undefined;
  const time = eventTime(message, receivedAt);
  if (time === undefined) return undefined;
  const contextTraits = type === "identify" ? objectAt(message, "context", "traits") : undefined;
  return {
    id: cleanId(field(message, "messageId"), config) ?? randomUUID(),
    type,
    event,
    time,
    groupId: type === "group" ? field(message, "groupId") : null,
    properties: objectAt(message, "properties") ?? {},
    traits: objectAt(message, "traits") ?? contextTraits ?? {},
    context: objectAt(message, "context") ?? {},
  };
}

function isWanted(received: Received, config: Config): boolean {
  if (Object.values(suppliedIds(received)).flat().some(mayBeRounded)) return false;
  const event = withAnyIds(received, config);
  if (1 + event.others.length > MAX_IDENTIFIERS) return false;
  return config.exclude === undefined || !holds(config.exclude, eventScope(event, config));
}

/** The body comes already parsed, so the digits of such a number are lost. */
function mayBeRounded(value: Json): boolean {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

function suppliedIds({ message, type, traits }: Received): Record<string, Json[]> {
  return {
    user_id: [field(message, "userId")],
    email: [type === "identify" ? field(traits, "email") : null],
    anonymous_id: [field(message, "anonymousId"), type === "alias" ? field(message, "previousId") : null],
    device_id: [field(message, "context", "device", "id")],
    advertising_id: [field(message, "context", "device", "advertisingId")],
  };
}

/** Undefined if the event has no identifier under this configuration. */
export function identify(received: Received, config: Config): IdentifiedEvent | undefined {
  const supplied = suppliedIds(received);
  const lastResort = { ...supplied, email: [field(received.context, "traits", "email")] };
  return identifyBy(supplied, received, config) ?? identifyBy(lastResort, received, config);
}

/** An event with the `ids` that it has under this configuration, even if it has none. */
export function withAnyIds(received: Received, config: Config): IdentifiedEvent {
  const { message: _, ...fields } = received;
  return identify(received, config) ?? { ...fields, ids: {}, anchor: "", others: [] };
}

function identifyBy(supplied: Record<string, Json[]>, received: Received, config: Config) {
  const ids: JsonObject = {};
  for (const [type, candidates] of Object.entries(supplied)) {
    const values = cleanValues(type, candidates, config);
    if (values[0] !== undefined) ids[type] = values.length === 1 ? values[0] : values;
  }
  const { message: _, ...fields } = received;
  const event = { ...fields, ids };
  const names: string[] = [];
  for (const { name: type, from } of typesOf(config)) {
    const found = from === undefined ? field(ids, type) : evaluate(from, eventScope(event, config));
    const candidates = Array.isArray(found) ? found : [found];
    if (candidates.some(mayBeRounded)) return undefined;
    for (const value of cleanValues(type, candidates, config)) names.push(nameOf({ type, value }));
  }
  const [anchor, ...others] = names;
  return anchor === undefined ? undefined : { ...event, anchor, others };
}

export function eventScope(event: Event, config: Config): Scope {
  const fields = { ...event };
  return (name) => (name === "date" ? calendarDate(event.time, config) : field(fields, name));
}

export function compareEvents(a: Event, b: Event): number {
  return a.time - b.time || a.position - b.position || compareText(a.id, b.id);
}

/** The first received copy of each event, oldest first. */
export function withoutRepeats(copies: IdentifiedEvent[]): IdentifiedEvent[] {
  const firsts = new Map<string, IdentifiedEvent>();
  for (const copy of [...copies].sort((a, b) => a.receivedAt - b.receivedAt || compareEvents(a, b))) {
    const key = JSON.stringify([copy.anchor, copy.id, copy.event]);
    if (!firsts.has(key)) firsts.set(key, copy);
  }
  return [...firsts.values()].sort(compareEvents);
}
