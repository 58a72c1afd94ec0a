import type { Config } from "../../core/config/config.ts";
import { messageOf } from "../../core/errors.ts";
import type { Arrival } from "../../core/event.ts";
import { field, type Json } from "../../core/json.ts";
import { fileArrivals, type RecordFormat } from "../../protocols/file-rows.ts";
import { BadRequest } from "../../protocols/request.ts";
import { type SegmentDelivery, segmentBatch } from "../../protocols/segment.ts";
import { parseSentJson } from "../../protocols/sent-json.ts";
import { type SnowplowDelivery, snowplowBatch } from "../../protocols/snowplow.ts";
import { sourceOf } from "../http/write-keys.ts";

/** How to find the events in a request's body. */
export interface BodyReader {
  /** Throws `BadRequest` or `Unauthorized`. */
  arrivals(body: string, receivedAt: number): Arrival[];
  /** Whether the sender is known. Only then is an unreadable body kept among the rejected events. */
  isTrusted(): boolean;
  /** A pixel's query, which is read in place of the body. */
  query?: string;
  /** Set if another thread can read the body. The thread builds the same reader from this description. */
  bulk?: Bulk;
}

/** Describes a reader of many events as plain data, which can be sent to another thread. */
export type Bulk =
  | { protocol: "segment"; key: string | undefined }
  | { protocol: "snowplow"; delivery: Omit<SnowplowDelivery, "receivedAt"> }
  | { protocol: "file"; format: RecordFormat };

export function bulkReader(config: Config, bulk: Bulk): BodyReader {
  switch (bulk.protocol) {
    case "segment":
      return Object.assign(withWriteKey(config, bulk.key, segmentBatch), { bulk });
    case "snowplow":
      return {
        bulk,
        isTrusted: () => true,
        arrivals: (body, receivedAt) =>
          snowplowBatch(parseBody(body), { ...bulk.delivery, receivedAt, appIds: config.appIds }),
      };
    case "file":
      return {
        bulk,
        isTrusted: () => false,
        arrivals: (body, receivedAt) => fileArrivals(body, bulk.format, receivedAt, config.sources),
      };
  }
}

/**
 * A reader for a body that needs a write key. `key` comes from the headers or the query; without one, the body's
 * `writeKey` is used.
 */
export function withWriteKey(
  config: Config,
  key: string | undefined,
  read: (body: Json, delivery: SegmentDelivery) => Arrival[],
  parse: (text: string) => Json = parseBody,
): BodyReader {
  let source = key === undefined && config.sources ? undefined : sourceOf(config, key);
  return {
    isTrusted: () => source !== undefined,
    arrivals(text, receivedAt) {
      const body = parse(text);
      source ??= sourceOf(config, field(body, "writeKey"));
      return read(body, { receivedAt, source });
    },
  };
}

export function parseBody(body: string): Json {
  try {
    return parseSentJson(body);
  } catch (error) {
    throw new BadRequest(`The body is not JSON: ${messageOf(error)}`);
  }
}
