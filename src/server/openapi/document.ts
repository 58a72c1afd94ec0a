import { EVENT_TYPES } from "../../core/event.ts";
import type { JsonObject } from "../../core/json.ts";
import { VERSION } from "../version.ts";
import { INSIGHT_PATHS } from "./insight-paths.ts";
import { OPERATOR_PATHS } from "./operator-paths.ts";
import {
  AT,
  COLLECTOR_FAILURES,
  change,
  inPath,
  json,
  KEY_FAILURE,
  PAGING,
  problems,
  REF,
  read,
  segment,
  segmentPixel,
  text,
} from "./parts.ts";
import { SCHEMAS } from "./schemas.ts";

const SNOWPLOW_FAILURES = {
  ...COLLECTOR_FAILURES,
  ...problems({ 401: "The server has write_keys and no snowplow.app_ids" }),
};

export const OPENAPI: JsonObject = {
  openapi: "3.1.0",
  info: {
    title: "Backstitch",
    version: VERSION,
    description: "Tracker events in, stitched and current profiles out.",
  },
  paths: {
    ...Object.fromEntries(
      EVENT_TYPES.map((type) => [
        `/v1/${type}`,
        segment(type, `Store one ${type} event`, "SegmentMessage", "Success"),
      ]),
    ),
    ...Object.fromEntries(EVENT_TYPES.map((type) => [`/v1/pixel/${type}`, segmentPixel(type)])),
    "/v1/batch": segment("batch", "Store a batch of events", "SegmentBatch", "Receipt"),
    "/com.snowplowanalytics.snowplow/tp2": {
      post: {
        operationId: "snowplowPost",
        summary: "Store Snowplow events",
        requestBody: { required: true, content: json("SnowplowBatch") },
        responses: { 200: { description: "Stored", content: { "text/plain": {} } }, ...SNOWPLOW_FAILURES },
      },
    },
    "/i": {
      get: {
        operationId: "snowplowPixel",
        summary: "Store one Snowplow event, given as tracker parameters",
        parameters: [{ name: "e", in: "query", required: true, schema: text }],
        responses: { 200: { description: "Stored", content: { "image/gif": {} } }, ...SNOWPLOW_FAILURES },
      },
    },
    "/api/profiles/{ref}": {
      ...read("getProfile", "A profile, with every acknowledged event", "Profile", [REF, AT]),
      delete: change({
        operationId: "eraseProfile",
        summary: "Erase a profile",
        parameters: [REF],
        failures: {
          404: "No such profile",
          409: "Several people use the identifier. `profiles` lists them.",
        },
      }),
    },
    "/api/profiles/{ref}/events": read("listEvents", "A profile's events, newest first", "EventPage", [
      REF,
      AT,
      ...PAGING,
    ]),
    "/public/decide": segment(
      "publicDecide",
      "Store one event, and get the public actions that it fires",
      "SegmentMessage",
      "PublicDecision",
    ),
    "/api/decide": {
      post: {
        operationId: "decide",
        summary: "Store one event, and get its profile and the actions that it fires",
        security: [{ secretKey: [] }],
        requestBody: { required: true, content: json("SegmentMessage") },
        responses: {
          200: { description: "Stored", content: json("Decision") },
          ...COLLECTOR_FAILURES,
          ...KEY_FAILURE,
        },
      },
    },
    "/api/audiences": read("listAudiences", "The audiences and their sizes", "Audiences", []),
    "/api/audiences/{name}/members": read(
      "listMembers",
      "An audience's members, by id",
      "MemberPage",
      [inPath("name"), ...PAGING],
      { 404: "No such audience" },
    ),
    "/api/changes": read(
      "listChanges",
      "The change feed; server-sent events with Accept: text/event-stream",
      "ChangePage",
      PAGING,
      { 410: "The cursor has expired" },
    ),
    "/api/deliveries": read(
      "listDeliveries",
      "Webhook deliveries that have failed, oldest first",
      "DeliveryPage",
      PAGING,
    ),
    "/api/deliveries/{id}/retry": {
      post: {
        operationId: "retryDelivery",
        summary: "Try a delivery again now",
        security: [{ secretKey: [] }],
        parameters: [inPath("id")],
        responses: {
          202: { description: "It will be", content: json("Success") },
          ...KEY_FAILURE,
          ...problems({ 404: "No such delivery is waiting" }),
        },
      },
    },
    ...OPERATOR_PATHS,
    ...INSIGHT_PATHS,
    "/api/rejected": read("listRejected", "The latest rejected events, newest first", "RejectedPage", PAGING),
    "/api/status": read("getStatus", "The backlog, and counters since the server started", "Status", []),
    "/health": {
      get: {
        operationId: "getHealth",
        summary: "Whether the server can serve",
        responses: {
          200: { description: "It can", content: json("Health") },
          ...problems({ 503: "It has lost the store, or its clock is off" }),
        },
      },
    },
  },
  components: {
    schemas: SCHEMAS,
    securitySchemes: {
      secretKey: { type: "http", scheme: "bearer" },
      writeKey: {
        type: "http",
        scheme: "basic",
        description: "The write key as the user name, with no password",
      },
    },
  },
};
