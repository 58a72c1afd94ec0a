import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { rightsFor } from "../../api/operation.ts";
import { type Caller, HOLDER_OF_SECRET_KEY, type Right } from "../../core/config/keys.ts";
import { quote } from "../../core/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { Forbidden, Unauthorized } from "./failures.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** It is set for every request under `/api/`. */
    caller: Caller;
  }
}

/** Undefined if the key is not one of the server's. */
export type CallerOf = (key: string) => Caller | undefined;

/**
 * Keys are compared by digest. All digests have the same length, so the comparison does not reveal the key's length.
 */
export function digestOfKey(key: string): string {
  return hash("sha256", key, "hex");
}

export function callersBy(secretKeyDigest: string, engine: Engine): CallerOf {
  return (key) => {
    const given = Buffer.from(digestOfKey(key));
    const is = (digest: string): boolean => timingSafeEqual(given, Buffer.from(digest));
    if (is(secretKeyDigest)) return HOLDER_OF_SECRET_KEY;
    return [...engine.config.callers].find(([each]) => is(digestOfKey(each)))?.[1];
  };
}

export function requireRights({ name, rights }: Caller, needed: readonly Right[]): void {
  const missing = needed.find((right) => !rights.includes(right));
  if (missing)
    throw new Forbidden(
      `The key ${quote(name)} lacks the right "${missing}". It can only: ${rights.join(", ")}.`,
    );
}

/** Requires a key with its operation's rights on every route of `app`. No CORS headers are sent, because keys belong on servers. */
export function requireKey(app: FastifyInstance, callerOf: CallerOf): void {
  app.decorateRequest("caller");
  app.addHook("onRequest", async (request, reply) => {
    const key = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    const caller = callerOf(key);
    reply.header("cache-control", "no-store");
    if (!caller) {
      reply.header("www-authenticate", "Bearer");
      throw new Unauthorized(
        key ? "The secret key is wrong." : "Send the header Authorization: Bearer <secret key>.",
      );
    }
    const { operation } = request.routeOptions.config;
    if (operation) requireRights(caller, rightsFor(operation));
    request.caller = caller;
  });
}
