import { z } from "zod";
import { EVENT_TYPES, type EventType } from "../core/event.ts";
import type { Operation, Operations } from "./operation.ts";

export const COLLECTOR_FAILURES = {
  400: "The body cannot be parsed, or its only event is bad",
  429: "Overloaded; see Retry-After",
  503: "The store cannot write; see Retry-After",
};
const KEY_FAILURES = { 401: "Unknown write key" };
const SNOWPLOW_FAILURES = { ...COLLECTOR_FAILURES, 401: "The server has write_keys and no snowplow.app_ids" };

const SEGMENT_POST = {
  method: "POST",
  key: "writeKey",
  failures: { ...COLLECTOR_FAILURES, ...KEY_FAILURES, 413: "Over 5 MB once inflated" },
} as const;

const pixelQuery = z.object({ data: z.string().optional().describe("The event's JSON, in base64") });

/** Each type of event has a POST, such as `track`, and a GET, such as `trackPixel`. */
const BY_EVENT_TYPE = Object.fromEntries(
  EVENT_TYPES.flatMap((type): [string, Operation][] => [
    [
      type,
      {
        ...SEGMENT_POST,
        path: `/v1/${type}`,
        aliases: [`/v1/${type.charAt(0)}`],
        summary: `Store one ${type} event`,
        rawBody: "SegmentMessage",
        answer: "Success",
      },
    ],
    [
      `${type}Pixel`,
      {
        method: "GET",
        path: `/v1/pixel/${type}`,
        summary: `Store one ${type} event, given in data or as one parameter for each field`,
        query: pixelQuery,
        answer: "image/gif",
        failures: { ...COLLECTOR_FAILURES, ...KEY_FAILURES },
      },
    ],
  ]),
) as Record<EventType, Operation & { answer: "Success" }> &
  Record<`${EventType}Pixel`, Operation & { answer: "image/gif" }>;

/** What trackers call. These ignore a parameter that they do not know, because SDKs add their own. */
export const COLLECTOR_OPERATIONS = {
  ...BY_EVENT_TYPE,
  batch: {
    ...SEGMENT_POST,
    path: "/v1/batch",
    aliases: ["/v1/b", "/v1/import", "/beacon/v1/batch"],
    summary: "Store a batch of events",
    rawBody: "SegmentBatch",
    answer: "Receipt",
  },
  publicDecide: {
    ...SEGMENT_POST,
    path: "/public/decide",
    summary: "Store one event, and get the public actions that it fires",
    rawBody: "SegmentMessage",
    answer: "PublicDecision",
  },
  publicProfile: {
    method: "POST",
    path: "/public/profile",
    summary: "The public attributes of a browser's own events",
    key: "writeKey",
    rawBody: "PublicRequest",
    answer: "PublicProfile",
    failures: { 400: "The body names nobody", 401: "Unknown write key, or a bad or expired token" },
  },
  getSegmentSettings: {
    method: "GET",
    path: "/v1/projects/:key/settings",
    summary: "The settings that Segment's SDKs fetch before they send",
    answer: "SegmentSettings",
    failures: KEY_FAILURES,
  },
  getSourceConfig: {
    method: "GET",
    path: "/sourceConfig",
    summary: "The settings that RudderStack's SDKs fetch before they send",
    key: "writeKey",
    answer: "SourceConfig",
    failures: KEY_FAILURES,
  },
  snowplowPost: {
    method: "POST",
    path: "/com.snowplowanalytics.snowplow/tp2",
    summary: "Store Snowplow events",
    rawBody: "SnowplowBatch",
    answer: "text/plain",
    failures: SNOWPLOW_FAILURES,
  },
  snowplowPixel: {
    method: "GET",
    path: "/i",
    aliases: ["/ice.png", "/com.snowplowanalytics.snowplow/tp2"],
    summary: "Store one Snowplow event, given as tracker parameters",
    query: z.object({ e: z.string() }),
    answer: "image/gif",
    failures: SNOWPLOW_FAILURES,
  },
} as const satisfies Operations;
