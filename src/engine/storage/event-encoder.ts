import type { Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import { isObject, isSameJson, type Json } from "../../core/json.ts";
import { assert } from "../../util/assert.ts";
import type { Dated } from "./erasures.ts";

/** A larger event is never the basis of short ones. This bounds the memory that a row can take once it is decoded. */
const MAX_BASIS_CHARACTERS = 4096;

type Own = [
  position: number,
  id: Event["id"],
  type: Event["type"],
  event: Event["event"],
  time: Event["time"],
];

type Whole = [
  ...Own,
  receivedAt: Event["receivedAt"],
  source: Event["source"],
  ids: Event["ids"],
  properties: Event["properties"],
  traits: Event["traits"],
  context: Event["context"],
  rare?: Pick<Event, "name" | "groupId" | "importedAt" | "isMoved" | "askedBy" | "anchor">,
];

/**
 * An event whose other fields are the same as those of the event before it, as they are for most events of one visit.
 * `page` replaces `context.page`.
 */
type Short = [...Own, properties: Event["properties"], page?: Json];

const MAX_SHORT_FIELDS = 7;

export type Fields = Whole | Short;

export interface Encoded {
  /** JSON escapes NUL and lone surrogates, so the text is safe in any store. */
  encoded: string;
  /** If `encoded` is short, this is the encoding of the whole event that it is based on. */
  like?: string | undefined;
}

/** History is from a file or over a day old. A copy is a stored event that a restore or a migration writes again. */
export type Origin = "live" | "history" | "copy";

/** All that a commit needs of an event. An announcement in the work log stores it as it is, so its names are fixed. */
export interface EncodedEvent extends Dated, Encoded {
  /** The anchor comes first. */
  identifiers: Identifier[];
  name: string;
  origin: Origin;
}

/** Encodes events one after another, each as shortly as those before it allow. */
export class EventEncoder {
  #basis: { event: Event; encoded: string } | undefined;

  encode(event: Event, position: number): Encoded {
    const basis = this.#basis;
    if (basis && isAlike(basis.event, event))
      return { encoded: encodeShort(event, position), like: basis.encoded };
    const encoded = encodeWhole(event, position);
    this.#basis = encoded.length <= MAX_BASIS_CHARACTERS ? { event, encoded } : undefined;
    return { encoded, like: undefined };
  }
}

/** Decodes events again, in the order in which they were encoded. */
export class EventDecoder {
  #basis: { event: Event; encoded: string } | undefined;

  decode({ encoded, like }: Encoded): Event {
    const whole = like ?? encoded;
    if (this.#basis?.encoded !== whole)
      this.#basis = { encoded: whole, event: decodeEvent(JSON.parse(whole), undefined) };
    return like === undefined ? this.#basis.event : decodeEvent(JSON.parse(encoded), this.#basis.event);
  }
}

/** Encodes an event in full. A short event needs that when its basis is not before it in the row. */
export function inWhole({ encoded, like }: Encoded): string {
  if (like === undefined) return encoded;
  const fields: Short = JSON.parse(encoded);
  return encodeWhole(decodeEvent(fields, decodeEvent(JSON.parse(like), undefined)), fields[0]);
}

export function decodeEvent(fields: Fields, before: Event | undefined): Event {
  const isShort = fields.length <= MAX_SHORT_FIELDS;
  assert(!isShort || before !== undefined, "a short event follows the event that it is based on");
  const whole = fields as Whole;
  const like = (isShort ? before : whole[11]) as Event | undefined;
  const event: Event = {
    id: fields[1],
    type: fields[2],
    event: fields[3],
    time: fields[4],
    receivedAt: isShort ? (like as Event).receivedAt : whole[5],
    source: isShort ? (like as Event).source : whole[6],
    ids: isShort ? (like as Event).ids : whole[7],
    properties: isShort ? fields[5] : whole[8],
    traits: isShort ? (like as Event).traits : whole[9],
    context: isShort ? withPage((like as Event).context, fields[6]) : whole[10],
  };
  if (like?.name !== undefined) event.name = like.name;
  if (like?.groupId !== undefined) event.groupId = like.groupId;
  if (like?.importedAt !== undefined) event.importedAt = like.importedAt;
  if (like?.isMoved) event.isMoved = true;
  if (like?.askedBy !== undefined) event.askedBy = like.askedBy;
  if (like?.anchor !== undefined) event.anchor = like.anchor;
  return event;
}

function withPage(context: Json, page: Json | undefined): Json {
  return page === undefined ? context : { ...(context as object), page };
}

function encodeWhole(stored: Event, position: number): string {
  const { id, type, event, time, receivedAt, source, ids, properties, traits, context } = stored;
  const { name, groupId, importedAt, isMoved, askedBy, anchor } = stored;
  const fields: Whole = [
    position,
    id,
    type,
    event,
    time,
    receivedAt,
    source,
    ids,
    properties,
    traits,
    context,
  ];
  if ((name ?? groupId ?? importedAt ?? isMoved ?? askedBy ?? anchor) !== undefined)
    fields[11] = { name, groupId, importedAt, isMoved, askedBy, anchor };
  return JSON.stringify(fields);
}

function encodeShort({ id, type, event, time, properties, context }: Event, position: number): string {
  const page = isObject(context) ? context.page : undefined;
  const fields: Short =
    page === undefined
      ? [position, id, type, event, time, properties]
      : [position, id, type, event, time, properties, page];
  return JSON.stringify(fields);
}

function isAlike(a: Event, b: Event): boolean {
  return (
    isSameJson(a.ids, b.ids) &&
    a.receivedAt === b.receivedAt &&
    a.source === b.source &&
    a.importedAt === b.importedAt &&
    a.isMoved === b.isMoved &&
    a.askedBy === b.askedBy &&
    a.anchor === b.anchor &&
    a.name === b.name &&
    a.groupId === b.groupId &&
    isSameJson(a.traits, b.traits) &&
    isSameJson(a.context, b.context, "page")
  );
}
