import type { Json, JsonObject } from "./json.ts";

export const EVENT_TYPES = ["track", "page", "screen", "identify", "group", "alias"] as const;
export type EventType = (typeof EVENT_TYPES)[number];

/** The one shape that every protocol is turned into. Times are milliseconds, UTC. */
export interface Event {
  id: string;
  type: EventType;
  event: string;
  time: number;
  receivedAt: number;
  source: string;
  /** By type: one value, or a list when the protocol gave several. */
  ids: JsonObject;
  properties: Json;
  traits: Json;
  context: Json;
  /** A page's or screen's name. */
  name?: Json | undefined;
  groupId?: Json | undefined;
  /** When it arrived, if it is history and not news: it came from a file, or was over a day old. */
  importedAt?: number | undefined;
  /** It came with a request for a decision, from a server or a browser. */
  askedBy?: "api" | "public" | undefined;
}

/** An event as a protocol hands it over, before the identity rules have looked at it. */
export interface Draft {
  /** Its `id` is still empty, and its `ids` may hold junk. */
  event: Event;
  sentId: Json | undefined;
  /** The sender's timestamp, before any correction. */
  statedTime?: Json | undefined;
  /** It comes from a file. */
  isHistory?: boolean;
  /** The id of a record that has none, the same each time the record is read. Otherwise it is random. */
  contentId?: () => string;
  /** Identifiers that count only when nothing else identifies the event. */
  lastResortIds?: JsonObject | undefined;
  /** The sender withheld identifiers on purpose, so having none is no fault. */
  anonymous?: boolean;
}

/** One record of a request, read only when ingest reaches it. */
export interface Arrival {
  /** Throws `BadEvent`. */
  read(): Draft;
  /** What was sent, for the list of rejected events. */
  raw: Json;
  /** Orders events that have one time. By default, its place in the request. */
  position?: number;
  /** What a rejection names it by, if that is not its place in the request. */
  row?: number;
}
