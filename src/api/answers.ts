// The server does not load this file until someone asks for the OpenAPI document. It only uses the types: the
// compiler checks each handler against them, and no answer is validated or copied at run time.
import { z } from "zod";
import { RIGHTS } from "../core/config/keys.ts";
import { EVENT_TYPES } from "../core/event.ts";
import type { Json } from "../core/json.ts";
import { ACTION_ANSWERS, action } from "./action-answers.ts";
import {
  audienceVerdict,
  count,
  countsByName,
  entity,
  entityName,
  flag,
  json,
  jsonByName,
  next,
  profile,
  profiles,
  text,
  texts,
  time,
} from "./answer-parts.ts";
import { QUERY_ANSWERS } from "./query-answers.ts";

export type { Json };

const event = z.object({
  id: text,
  type: z.enum(EVENT_TYPES),
  event: text,
  time,
  receivedAt: time,
  source: text,
  ids: jsonByName.describe("By identifier type: one value, or a list of values"),
  properties: json,
  traits: json,
  context: json,
  name: json.optional(),
  groupId: json.optional(),
});

const change = z.object({
  id: text,
  type: z.enum(["entered", "exited", "merged", "split", "erased"]),
  profile: text.describe("The id of the profile, or of the entity"),
  entity: entityName
    .nullable()
    .optional()
    .describe("For a change of an entity. Null once nothing is left of it."),
  audience: text.nullable(),
  into: text.optional().describe("For `merged`: the id of the profile that took this one's place"),
  time,
  cause: z.enum(["definition", "import", "identity", "event", "time"]),
});

const link = z.object({
  identifiers: z.tuple([text, text]),
  by: z.enum(["event", "merge"]),
  event: z.object({ id: text, type: text, event: text, time }).nullable(),
});

const REFUSAL_CAUSES = [
  "write_key",
  "snowplow_closed",
  "too_large",
  "bad_encoding",
  "bad_body",
  "unknown_path",
  "overloaded",
  "server_fault",
] as const;

const accountShare = z.object({ counted: count, withAccount: count });

const segmentCursor = z.object({ url: text, has_more: flag, next: text, limit: count });
const segmentExternalId = z.object({ id: text, type: text, collection: text, encoding: text });

/** Every JSON answer, by its name in the OpenAPI document. */
export const ANSWERS = {
  ...ACTION_ANSWERS,
  ...QUERY_ANSWERS,
  Success: z.object({ success: flag }),
  Problem: z.object({
    type: text,
    title: text,
    status: count,
    detail: text,
    code: text,
    message: text,
    profiles: profiles
      .optional()
      .describe("After an ambiguous erasure: the profiles that use the identifier"),
  }),

  // Collecting events
  Receipt: z.object({
    success: flag,
    accepted: count,
    rejected: z.array(z.object({ index: count, reason: text })),
  }),
  SegmentSettings: z.object({
    integrations: z.object({ "Segment.io": z.object({ apiKey: text, apiHost: text, protocol: text }) }),
    metrics: z.object({ sampleRate: z.number() }),
  }),
  SourceConfig: z.object({
    source: z.object({
      id: text,
      name: text,
      enabled: flag,
      config: jsonByName,
      destinations: z.array(json),
      writeKey: text,
      workspaceId: text,
      updatedAt: time,
    }),
  }),

  // Profiles and events
  Profile: profile,
  Profiles: z.object({ profiles }),
  Erasure: z.object({ success: flag, id: text }),
  ErasurePreview: z.object({
    id: text,
    own: texts.describe("The identifiers that go with all their events and links"),
    shared: texts.describe("The identifiers that lose their own events, and keep other people's links"),
    eventCount: count.describe("The events that would go, including those of shared identifiers"),
    version: text,
  }),
  Event: event,
  EventPage: z.object({ events: z.array(event), next }),
  LatestEvents: z.object({
    events: z.array(event.extend({ key: text, ref: text })),
    cursor: text,
    isSample: flag,
  }),
  RejectedPage: z.object({
    rejected: z.array(z.object({ reason: text, receivedAt: time, raw: text })),
    next,
  }),

  // Entities
  Entity: entity,
  Entities: z.object({ entities: z.array(entity) }),
  EntityExplanation: z.object({ audiences: z.array(audienceVerdict) }),
  EntityErasurePreview: z.object({
    traits: texts.describe("The names of the traits that would go"),
    eventCount: count.describe("The events that would go, which belong to no person"),
  }),
  ProfilePage: z.object({ profiles, next }),

  // Identity
  Explanation: z.object({
    id: text,
    links: z.array(link),
    ignored: z.array(link.extend({ rule: z.enum(["limit", "crowd", "tangle", "unlink"]), reason: text })),
    audiences: z.array(audienceVerdict),
  }),
  Foresight: z.object({
    profiles,
    refusal: text.nullable(),
    changesNothing: flag
      .optional()
      .describe("Whether both profiles would keep exactly the identifiers they have"),
    version: text.optional().describe("Absent if there is a refusal"),
  }),
  AuditPage: z.object({
    audit: z.array(
      z.object({
        time,
        action: text,
        actor: text.nullable().describe("The name of the key that was used"),
        keys: texts,
        identifiers: z.array(text.nullable()),
      }),
    ),
    next,
  }),
  Identifiers: z.object({ identifiers: z.record(text, text.nullable()) }),
  IdentityHealth: z.object({
    identifiers: count,
    crowds: z.object({ count, examples: z.array(z.object({ identifier: text, type: text, links: count })) }),
    tangled: z.object({ count, examples: texts }),
  }),
  Coverage: z.object({ isEveryone: flag, profiles: accountShare, events: accountShare }),

  // Audiences
  Audiences: z.object({
    audiences: z.array(z.object({ name: text, size: count })),
    isBuilding: flag.describe("Whether the lists are still being made for new definitions"),
  }),
  MemberPage: z.object({
    members: z.array(
      z.object({
        id: text.describe("A profile's id, or an entity's key"),
        since: time,
        entityId: text.optional().describe("An entity's id in the change feed"),
      }),
    ),
    next,
  }),
  SizeHistory: z.object({ sizes: z.array(z.object({ time, size: count })) }),
  Change: change,
  ChangePage: z.object({ changes: z.array(change), cursor: text }),
  LatestChanges: z.object({ changes: z.array(change.extend({ erased: flag })) }),

  // The configuration
  Config: z.object({
    access: z.enum(["all", "read"]).describe("`all` if the key has every right"),
    key: z.object({ name: text, rights: z.array(z.enum(RIGHTS)) }).describe("The key of this request"),
    isDemo: flag,
    timezone: text,
    sources: texts.nullable(),
    snowplowAppIds: texts.nullable(),
    identity: z.object({
      types: z.array(z.object({ name: text, kind: z.enum(["account", "contact", "device"]), limit: count })),
      ignore: texts,
    }),
    audiences: z.array(
      z.object({
        name: text,
        condition: text,
        entity: text.optional().describe("The type of its members, if they are entities"),
      }),
    ),
    entities: z.array(z.object({ name: text, key: text, attributes: texts, isBuilding: flag })),
    actions: z.array(action),
    definitions: text,
    vocabulary: z.object({
      aggregates: z.record(text, texts),
      periods: texts,
      functions: texts,
      eventFields: texts.readonly(),
    }),
  }),

  // Monitoring
  Health: z.object({ status: text }),
  Activity: z.object({
    hasEvents: flag,
    steps: z.array(
      z.object({
        time,
        stored: z.number().describe("Events a second"),
        rejected: z.number().describe("Events a second"),
        p50: z
          .number()
          .nullable()
          .describe("Milliseconds to answer a tracker's POST; null if there was none"),
        p99: z.number().nullable(),
      }),
    ),
  }),
  Status: z.object({
    version: text,
    startedAt: time,
    roles: texts,
    backlog: count,
    backlogSeconds: count,
    events: z.object({ stored: count, excluded: count, rejected: count }),
    junk: countsByName,
    overloads: count,
    snowplowRefusals: count,
    refusals: z
      .array(z.object({ cause: z.enum(REFUSAL_CAUSES), count, lastAt: time }))
      .optional()
      .describe("On a collector: the trackers' requests that were refused whole"),
    rollupSteps: count,
    deliveries: z.object({ pending: count, failed: count }),
    restoring: flag.optional(),
    cluster: z.object({ servers: count, workers: count, shardsHeld: count }).optional(),
    store: z
      .object({ requests: count, rowsRead: count, bytesRead: count, rowsWritten: count, bytesWritten: count })
      .optional(),
    kafka: z
      .object({ lag: count.nullable(), topics: countsByName.optional(), error: text.optional() })
      .optional(),
  }),
  OpenApi: jsonByName.describe("This document"),

  // The import and restore commands
  ImportStart: z.object({
    id: text,
    timezone: text,
    identifierTypes: z.array(z.object({ name: text, from: text })),
    entityTypes: z.array(z.object({ name: text, key: text, traitsFrom: texts })),
    propertyNames: texts,
    traitNames: texts,
  }),
  ImportedRows: z.object({
    stored: count,
    repeated: count,
    excluded: count,
    erased: count,
    rejected: z.array(z.object({ row: count.describe("The body's line, counted from 0"), reason: text })),
  }),
  RestoreStart: z.object({ isRefiling: flag }),
  RestoredRows: z.object({ events: count, skipped: count }),

  // Segment's Profile API
  SegmentTraits: z.object({ traits: jsonByName, cursor: segmentCursor }),
  SegmentExternalIds: z.object({
    data: z.array(segmentExternalId.extend({ source_id: text, created_at: time, first_message_id: text })),
    cursor: segmentCursor,
  }),
  SegmentEvents: z.object({
    data: z.array(
      z.object({
        message_id: text,
        type: text,
        event: text,
        timestamp: time,
        properties: json,
        context: json,
        source_id: text,
        external_ids: z.array(segmentExternalId),
        related: z.object({ users: text }),
      }),
    ),
    cursor: segmentCursor,
  }),
  SegmentMetadata: z.object({
    metadata: z.object({
      created_at: time,
      updated_at: time,
      expires_at: time.nullable(),
      first_message_id: text,
      first_source_id: text,
      last_message_id: text,
      last_source_id: text,
    }),
  }),
  SegmentError: z.object({ error: z.object({ code: text, message: text }) }),
};

/** The type of each answer, such as `Answers["Profile"]`. */
export type Answers = { [Name in keyof typeof ANSWERS]: z.output<(typeof ANSWERS)[Name]> };
