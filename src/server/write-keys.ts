import type { FastifyRequest } from "fastify";
import type { Config } from "../core/config/config.ts";
import type { Arrival } from "../core/event.ts";
import { field, type Json } from "../core/json.ts";
import type { SegmentDelivery } from "../protocols/segment.ts";
import { parseBody, type Reading } from "./collector.ts";
import { Unauthorized } from "./failures.ts";

/** The source of every event when no write keys are configured. */
export const DEFAULT_SOURCE = "default";

export function sourceOf({ sources }: Config, key: unknown): string {
  if (!sources) return DEFAULT_SOURCE;
  const source = typeof key === "string" ? sources.get(key) : undefined;
  if (source !== undefined) return source;
  throw new Unauthorized(
    key ? "The write key is not one of the server's write_keys." : "The request has no write key.",
  );
}

export function keyOutsideBody({ headers, query }: FastifyRequest): string | undefined {
  const [, credentials = ""] = /^Basic +(\S+)/i.exec(headers.authorization ?? "") ?? [];
  const [userName] = Buffer.from(credentials, "base64").toString().split(":");
  return userName || (query as { writeKey?: string }).writeKey;
}

/** Reads a body that needs a write key, which may be in it. */
export function withWriteKey(
  config: Config,
  request: FastifyRequest,
  read: (body: Json, delivery: SegmentDelivery) => Arrival[],
): Reading {
  const key = keyOutsideBody(request);
  let source = key === undefined && config.sources ? undefined : sourceOf(config, key);
  return {
    isTrusted: () => source !== undefined,
    arrivals(text, receivedAt) {
      const body = parseBody(text);
      source ??= sourceOf(config, field(body, "writeKey"));
      return read(body, { receivedAt, source });
    },
  };
}
