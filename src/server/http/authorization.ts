import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Engine } from "../../engine/engine.ts";
import { Forbidden, Unauthorized } from "./failures.ts";

/** What a key allows. Undefined if it is not one of the server's. */
export type AccessOf = (key: string) => "all" | "read" | undefined;

/**
 * Keys are compared by digest. All digests have the same length, so the comparison does not reveal the key's length.
 */
export function digestOfKey(key: string): string {
  return hash("sha256", key, "hex");
}

export function accessBy(keyDigest: string, engine: Engine): AccessOf {
  return (key) => {
    const given = Buffer.from(digestOfKey(key));
    const is = (digest: string): boolean => timingSafeEqual(given, Buffer.from(digest));
    if (is(keyDigest)) return "all";
    return engine.config.readKeys.some((each) => is(digestOfKey(each))) ? "read" : undefined;
  };
}

export function keyOf({ headers }: FastifyRequest): string {
  return /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
}

/**
 * Requires a key on every route of `app`. A read-only key may make any GET. No CORS headers are sent, because keys
 * belong on servers.
 */
export function requireKey(app: FastifyInstance, accessOf: AccessOf): void {
  app.addHook("onRequest", (request, reply, done) => {
    const key = keyOf(request);
    const access = accessOf(key);
    reply.header("cache-control", "no-store");
    if (access === "all" || (access === "read" && ["GET", "HEAD"].includes(request.method))) return done();
    if (access === "read") return done(new Forbidden("This key can only read. Use the secret key."));
    reply.header("www-authenticate", "Bearer");
    done(
      new Unauthorized(
        key ? "The secret key is wrong." : "Send the header Authorization: Bearer <secret key>.",
      ),
    );
  });
}
