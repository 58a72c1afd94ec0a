import type { Arrival, Draft, Event } from "../core/event.ts";
import { field, isObject, type Json } from "../core/json.ts";
import { isoTime } from "../core/timestamp.ts";
import { collectedAt, fromOrigin, type RecordOrigin } from "./record.ts";
import { type Batch, openBatch, readMessage, sourceNamedBy } from "./segment.ts";

/**
 * An identify can hold the same traits in `traits` and `context.traits`. Above this size they are written only once,
 * so that the record stays within the limits of an event and of a broker.
 */
const MAX_REPEATED_CHARACTERS = 2 ** 16;

/** Source names by write key. */
type Sources = Map<string, string> | undefined;

/** A record that holds one Segment message, or a `batch` of them. Throws `BadRequest`. */
export function segmentRecord(record: Json, origin: RecordOrigin, sources: Sources): Arrival[] {
  const isBatch = Array.isArray(field(record, "batch"));
  const { messages, shared }: Batch = isBatch ? openBatch(record) : { messages: [record], shared: {} };

  const read = (message: Json, own: RecordOrigin): Draft => {
    const stated = (key: string): Json => field(message, key) ?? field(record, key);
    const receivedAt = collectedAt(stated("receivedAt"), "receivedAt");
    const draft = readMessage(message, {
      sentAt: shared.sentAt,
      context: shared.context,
      receivedAt: receivedAt ?? origin.now,
      isRelayed: receivedAt === undefined,
      source: sourceOf(stated("source"), stated("writeKey"), sources),
    });
    const ids = field(message, "ids");
    if (isObject(ids)) draft.event.ids = { ...draft.event.ids, ...ids };
    return fromOrigin(draft, own);
  };

  let recordId: string | undefined;
  const idAt = (index: number): string => {
    recordId ??= origin.contentId();
    return isBatch ? `${recordId}-${index}` : recordId;
  };
  return messages.map((message, index) => ({
    raw: message,
    position: origin.position,
    read: () => read(message, { now: origin.now, position: origin.position, contentId: () => idAt(index) }),
  }));
}

/** The Segment message that `segmentRecord` reads as the same event, once it is written as JSON. */
export function segmentMessageOf(event: Event, profileId?: string | null): object {
  const { id, type, time, receivedAt, source, ids, properties, traits, context, name, groupId } = event;
  const firstOf = (values: Json | undefined): Json | undefined =>
    Array.isArray(values) ? values[0] : values;
  return {
    messageId: id,
    type,
    event: event.event,
    timestamp: isoTime(time),
    userId: firstOf(ids.user_id),
    anonymousId: firstOf(ids.anonymous_id),
    properties,
    traits: repeatsLargeTraits(event) ? undefined : traits,
    context,
    name,
    groupId,
    ids,
    source,
    receivedAt: isoTime(receivedAt),
    profileId,
  };
}

function sourceOf(source: Json, writeKey: Json, sources: Sources): string {
  return typeof source === "string" ? source : sourceNamedBy(writeKey, sources);
}

/**
 * Whether `traits` is large and equals `context.traits`. It can then be left out, since an identify falls back on the
 * latter.
 */
function repeatsLargeTraits({ type, traits, context }: Event): boolean {
  if (type !== "identify") return false;
  const text = JSON.stringify(traits);
  return text.length > MAX_REPEATED_CHARACTERS && text === JSON.stringify(field(context, "traits"));
}
