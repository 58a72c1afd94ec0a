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
  /** The identifiers by type: one value, or a list if the protocol gave several. */
  ids: JsonObject;
  properties: Json;
  traits: Json;
  context: Json;
  /** A page's or screen's name. */
  name?: Json | undefined;
  groupId?: Json | undefined;
  /**
   * Set only for history, which is an event that came from a file or was over a day old. It is the time of arrival.
   */
  importedAt?: number | undefined;
  /** Set if the event had been counted under another anchor, before new identity rules moved it. */
  isMoved?: true | undefined;
  /** Set if the event came with a request for a decision: `api` from a server, and from a browser `public`, or `signed` with a token. */
  askedBy?: "api" | "public" | "signed" | undefined;
  /** Set for an unowned event, which has no identifier. It names the entity under which the event is stored. */
  anchor?: string | undefined;
  /** Set while the event is read for an entity. It is never stored. */
  entityKey?: string;
}

/** An event as a protocol hands it over, before the identity rules have looked at it. */
export interface Draft {
  /** Its `id` is still empty, and its `ids` may hold junk. */
  event: Event;
  sentId: Json | undefined;
  /** The sender's timestamp, before any correction. */
  statedTime?: Json | undefined;
  /** True if the event comes from a file. */
  isHistory?: boolean;
  /**
   * Gives an id to a record that has none, the same one each time the record is read. Without this, the id is random.
   */
  contentId?: () => string;
  /** Identifiers that count only when nothing else identifies the event. */
  lastResortIds?: JsonObject | undefined;
  /** For an event that came with no identifier: which fields it lacks, by the protocol's own names for them. */
  lack?: string | undefined;
  /** The sender withheld identifiers on purpose, so having none is no fault. */
  anonymous?: boolean;
}

/** One record of a request, read only when ingest reaches it. */
export interface Arrival {
  /** Throws `BadEvent`. */
  read(): Draft;
  /** What was sent, for the list of rejected events. */
  raw: Json;
  /** Orders events that have the same time. By default it is the record's index in the request. */
  position?: number;
  /** The number by which a rejection refers to the record, if that is not its index in the request. */
  row?: number;
}
