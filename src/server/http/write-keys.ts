import type { FastifyRequest } from "fastify";
import type { Config } from "../../core/config/config.ts";
import { DEFAULT_SOURCE } from "../../protocols/segment.ts";
import { Unauthorized } from "./failures.ts";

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
  const userName = credentials && Buffer.from(credentials, "base64").toString().split(":")[0];
  return userName || (query as { writeKey?: string }).writeKey;
}
