import { EVENT_TYPES } from "../../core/event.ts";
import type { JsonObject } from "../../core/json.ts";

const anything = {};
const text = { type: "string" };
const flag = { type: "boolean" };
const count = { type: "integer", minimum: 0 };
const time = { type: "string", format: "date-time" };
const map = { type: "object" };
const textOrNumber = { type: ["string", "number", "null"] };
const eventType = { enum: [...EVENT_TYPES] };
const textOrNull = { type: ["string", "null"] };
const next = textOrNull;
const pair = { ...list(text), minItems: 2, maxItems: 2 };
const link = { identifiers: pair, by: { enum: ["event", "merge"] }, event: { type: ["object", "null"] } };
const amount = { type: "number" };
const amountOrNull = { type: ["number", "null"] };
const share = object({ counted: count, withAccount: count });
const profiles = list(schemaRef("Profile"));

const change = {
  id: text,
  type: { enum: ["entered", "exited", "merged", "split", "erased"] },
  profile: text,
  audience: textOrNull,
  time,
  cause: { enum: ["definition", "import", "identity", "event", "time"] },
};

export const SCHEMAS: JsonObject = {
  SegmentMessage: object(
    {},
    {
      ...{
        type: eventType,
        event: text,
        messageId: textOrNumber,
        timestamp: textOrNumber,
        sentAt: textOrNumber,
      },
      ...{ userId: textOrNumber, anonymousId: textOrNumber, previousId: textOrNumber, groupId: textOrNumber },
      ...{ name: text, properties: map, traits: map, context: map, writeKey: text },
    },
  ),
  SegmentBatch: object(
    { batch: list(schemaRef("SegmentMessage")) },
    { sentAt: text, context: map, writeKey: text },
  ),
  SnowplowBatch: object({ data: list({ type: "object", additionalProperties: text }) }, { schema: text }),
  Success: object({ success: flag }),
  Receipt: object({ success: flag, accepted: count, rejected: list(object({ index: count, reason: text })) }),
  Profile: object({
    id: { type: "string", format: "uuid" },
    identifiers: list(object({ type: text, value: text, shared: flag })),
    ...{
      traits: map,
      attributes: map,
      audiences: list(text),
      eventCount: count,
      firstSeen: time,
      lastSeen: time,
    },
  }),
  Event: object(
    {
      ...{ id: text, type: eventType, event: text, time, receivedAt: time, source: text, ids: map },
      ...{ properties: anything, traits: anything, context: anything },
    },
    { name: anything, groupId: anything },
  ),
  EventPage: object({ events: list(schemaRef("Event")), next }),
  RejectedPage: object({ rejected: list(object({ reason: text, receivedAt: time, raw: text })), next }),
  Fired: object({ name: text, payload: anything }),
  Decision: object({
    profile: { anyOf: [schemaRef("Profile"), { type: "null" }] },
    actions: list(schemaRef("Fired")),
  }),
  PublicDecision: object({ actions: list(schemaRef("Fired")) }),
  Audiences: object({ audiences: list(object({ name: text, size: count })) }),
  MemberPage: object({ members: list(object({ id: text, since: time })), next }),
  Change: object(change, { into: text }),
  ChangePage: object({ changes: list(schemaRef("Change")), cursor: text }),
  Delivery: object({
    ...{ id: text, action: text, profile: text, state: { enum: ["retrying", "failed"] }, attempts: count },
    ...{ error: text, createdAt: time, nextAttemptAt: textOrNull },
  }),
  DeliveryPage: object({ deliveries: list(schemaRef("Delivery")), next }),
  Pair: object({ identifiers: pair }),
  Explanation: object({
    id: text,
    links: list(object(link)),
    ignored: list(object({ ...link, rule: { enum: ["limit", "crowd", "tangle", "unlink"] }, reason: text })),
    audiences: list(
      object({
        name: text,
        member: flag,
        condition: text,
        terms: list(object({ expression: text, value: anything, values: map })),
      }),
    ),
  }),
  AuditPage: object({
    audit: list(object({ time, action: text, keys: list(text), identifiers: list(textOrNull) })),
    next,
  }),
  IdentityHealth: object({
    identifiers: count,
    crowds: object({ count, examples: list(object({ identifier: text, type: text, links: count })) }),
    tangled: object({ count, examples: list(text) }),
  }),
  Coverage: object({ isEveryone: flag, profiles: share, events: share }),
  Profiles: object({ profiles }),
  Foresight: object({ profiles, refusal: textOrNull }),
  Identifiers: object({ identifiers: { type: "object", additionalProperties: textOrNull } }),
  LatestEvents: object({
    events: list({ allOf: [schemaRef("Event"), object({ key: text, ref: text })] }),
    cursor: text,
    isSample: flag,
  }),
  LatestChanges: object({ changes: list(object({ ...change, erased: { type: "boolean" } })) }),
  SizeHistory: object({ sizes: list(object({ time, size: count })) }),
  FiringPage: object({
    firings: list(
      object({
        id: text,
        action: text,
        profile: text,
        time,
        delivery: { enum: ["pending", "retrying", "failed", "delivered", null] },
      }),
    ),
    next,
  }),
  Activity: object({
    hasEvents: flag,
    steps: list(object({ time, stored: amount, rejected: amount, p50: amountOrNull, p99: amountOrNull })),
  }),
  Config: object({
    access: { enum: ["all", "read"] },
    isDemo: flag,
    timezone: text,
    sources: { ...list(text), type: ["array", "null"] },
    snowplowAppIds: { ...list(text), type: ["array", "null"] },
    identity: object({ types: list(object({ name: text, kind: text, limit: count })), ignore: list(text) }),
    audiences: list(object({ name: text, condition: text })),
    actions: list(
      object(
        { name: text, on: map, public: flag, backfill: flag, hasWebhook: flag },
        { audience: text, when: text, cap: map },
      ),
    ),
    definitions: text,
    vocabulary: map,
  }),
  Draft: object({ definitions: text }, { profile: text }),
  Preview: object(
    {},
    {
      problem: object({ line: count, message: text }),
      chosen: {
        ...object({ profile: schemaRef("Profile"), audiences: list(map) }),
        type: ["object", "null"],
      },
      sample: object({
        size: count,
        isEveryone: flag,
        profiles,
        audiences: list(object({ name: text, members: count, membersNow: amountOrNull })),
      }),
    },
  ),
  Status: object(
    {
      version: text,
      startedAt: time,
      backlog: count,
      backlogSeconds: count,
      events: object({ stored: count, excluded: count, rejected: count }),
      junk: { type: "object", additionalProperties: count },
      overloads: count,
      snowplowRefusals: count,
      rollupSteps: count,
      roles: list(text),
      deliveries: object({ pending: count, failed: count }),
    },
    {
      cluster: object({ servers: count, workers: count, shardsHeld: count }),
      store: object({
        requests: count,
        rowsRead: count,
        bytesRead: count,
        rowsWritten: count,
        bytesWritten: count,
      }),
      kafka: map,
      restoring: flag,
    },
  ),
  Health: object({ status: text }),
  Problem: object({ type: text, title: text, status: count, detail: text, code: text, message: text }),
};

export function schemaRef(name: string): JsonObject {
  return { $ref: `#/components/schemas/${name}` };
}

function object(required: JsonObject, optional: JsonObject = {}): JsonObject {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
}

function list(items: JsonObject): JsonObject {
  return { type: "array", items };
}
