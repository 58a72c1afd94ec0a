import { BadEvent, quote } from "../core/errors.ts";
import { type Arrival, type Draft, EVENT_TYPES, type EventType } from "../core/event.ts";
import { eventTime } from "../core/event-time.ts";
import { field, isObject, type Json, type JsonObject } from "../core/json.ts";
import { parseTimestamp } from "../core/timestamp.ts";
import { BadRequest, checkBatchSize } from "./request.ts";
import { checkEventSize } from "./sent-json.ts";
import { supply } from "./supplied-ids.ts";

/** The browser and mobile SDKs that stamp `sentAt` anew on each attempt, by `context.library.name`. */
const RESTAMPING_LIBRARIES: Json[] = [
  "analytics.js",
  "@segment/analytics-react-native",
  "analytics-flutter",
  "RudderLabs JavaScript SDK",
  "com.rudderstack.android.sdk.core",
  "com.rudderstack.sdk.kotlin.android",
  "rudder-ios-library",
];

const ID_FIELDS = ["userId", "anonymousId"];

/** The source of every event when no write keys are configured. */
export const DEFAULT_SOURCE = "default";

/** The source of a sender that needs no write key, but may give one. `sources` maps write keys to source names. */
export function sourceNamedBy(writeKey: Json, sources: Map<string, string> | undefined): string {
  return (typeof writeKey === "string" ? sources?.get(writeKey) : undefined) ?? DEFAULT_SOURCE;
}

export interface SegmentDelivery {
  receivedAt: number;
  source: string;
}

/** What a request says of all its events. */
export interface Envelope extends SegmentDelivery {
  type?: EventType;
  sentAt?: number | undefined;
  context?: JsonObject | undefined;
  /**
   * True if `receivedAt` is not when the sender's request arrived, and so cannot be used to correct the sender's
   * clock.
   */
  isRelayed?: boolean;
}

export interface Batch {
  messages: Json[];
  shared: Pick<Envelope, "sentAt" | "context">;
}

/** Segment's and RudderStack's `/v1/track` and its kin. The path names the type. */
export function segmentSingle(
  body: Json,
  type: EventType | undefined,
  { receivedAt, source }: SegmentDelivery,
): Arrival {
  return { raw: body, read: () => readMessage(body, { receivedAt, source, type }) };
}

/** A message that names its own type, or else is a track. */
export function segmentMessage(body: Json, delivery: SegmentDelivery): Arrival {
  return segmentSingle(body, field(body, "type") === null ? "track" : undefined, delivery);
}

export function segmentBatch(body: Json, { receivedAt, source }: SegmentDelivery): Arrival[] {
  const { messages, shared } = openBatch(body);
  const envelope = { receivedAt, source, sentAt: shared.sentAt, context: shared.context };
  return messages.map((message) => ({ raw: message, read: () => readMessage(message, envelope) }));
}

/** Throws `BadRequest`. */
export function openBatch(body: Json): Batch {
  const messages = field(body, "batch");
  if (!Array.isArray(messages)) throw new BadRequest('The body needs a "batch" that is a list of events.');
  const shared = field(body, "context");
  const context = isObject(shared) ? shared : undefined;
  checkBatchSize(messages.length, context ? sizeOfShared(context) : 0);
  return { messages, shared: { context, sentAt: parseTimestamp(field(body, "sentAt")) } };
}

function sizeOfShared(context: JsonObject): number {
  try {
    checkEventSize({ context });
  } catch (error) {
    throw new BadRequest(`The batch's context spoils every event. ${(error as BadEvent).message}`);
  }
  return JSON.stringify(context).length;
}

export function readMessage(message: Json, envelope: Envelope): Draft {
  if (!isObject(message)) throw new BadEvent(`An event is a JSON object, not ${quote(message)}.`);
  const own = message.context ?? {};
  const context = envelope.context && isObject(own) ? { ...envelope.context, ...own } : own;
  checkEventSize(context === own ? message : { ...message, context });

  const type = envelope.type ?? typeOf(message);
  const traits = message.traits ?? (type === "identify" ? field(context, "traits") : null) ?? {};
  const ids: JsonObject = {};
  supply(ids, "user_id", message.userId);
  if (type === "identify") supply(ids, "email", field(traits, "email"));
  supply(ids, "anonymous_id", message.anonymousId);
  if (type === "alias") supply(ids, "anonymous_id", message.previousId);
  const device = field(context, "device");
  supply(ids, "device_id", field(device, "id"));
  supply(ids, "advertising_id", field(device, "advertisingId"));

  return {
    sentId: message.messageId,
    lack: ids.user_id === undefined && ids.anonymous_id === undefined ? lackOf(message) : undefined,
    statedTime: stated(message.timestamp) ?? message.originalTimestamp,
    event: {
      id: "",
      type,
      event: type === "track" ? nameOf(message) : type,
      time: timeOf(message, context, envelope),
      receivedAt: envelope.receivedAt,
      source: envelope.source,
      ids,
      properties: message.properties ?? {},
      traits,
      context,
      name: message.name ?? undefined,
      groupId: message.groupId ?? undefined,
    },
  };
}

function lackOf(message: JsonObject): string {
  const lack = `it has no ${ID_FIELDS.map(quote).join(" or ")}`;
  for (const sent of Object.keys(message)) {
    const meant = ID_FIELDS.find((name) => name.toLowerCase() === sent.toLowerCase().replace(/[-_ ]/g, ""));
    if (meant && meant !== sent) return `${lack}. Send ${quote(sent)} as ${quote(meant)}`;
  }
  return lack;
}

function typeOf({ type }: JsonObject): EventType {
  const known = EVENT_TYPES.find((name) => name === type);
  if (known) return known;
  const fault = type === undefined ? "has no type" : `has the unknown type ${quote(type)}`;
  throw new BadEvent(`The event ${fault}. Use one of: ${EVENT_TYPES.join(", ")}.`);
}

function nameOf({ event }: JsonObject): string {
  if (typeof event === "number" || (typeof event === "string" && event.trim() !== "")) return String(event);
  throw new BadEvent('A track event needs a name, in "event".');
}

function timeOf(message: JsonObject, context: Json, envelope: Envelope): number {
  const timestamp = stated(message.timestamp);
  const original = stated(message.originalTimestamp);
  if (timestamp !== undefined && original !== undefined) return eventTime(timestamp, envelope.receivedAt);
  if (envelope.isRelayed) return eventTime(timestamp ?? original, envelope.receivedAt);
  return eventTime(timestamp ?? original, envelope.receivedAt, {
    sentAt: envelope.sentAt ?? parseTimestamp(message.sentAt),
    restamped: RESTAMPING_LIBRARIES.includes(field(field(context, "library"), "name")),
  });
}

function stated(timestamp: Json | undefined): Json | undefined {
  return timestamp === null || timestamp === "" ? undefined : timestamp;
}
