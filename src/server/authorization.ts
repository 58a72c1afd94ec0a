import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { Unauthorized } from "./failures.ts";

/** Digests have one length, so comparing them gives away nothing of the key's. */
export function digestOfKey(key: string): string {
  return hash("sha256", key, "hex");
}

/** No CORS: the secret key belongs on servers. */
export function requireSecretKey(app: FastifyInstance, keyDigest: string): void {
  const expected = Buffer.from(keyDigest);
  app.addHook("onRequest", (request, reply, done) => {
    const [, key = ""] = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "") ?? [];
    reply.header("cache-control", "no-store");
    if (timingSafeEqual(Buffer.from(digestOfKey(key)), expected)) return done();
    reply.header("www-authenticate", "Bearer");
    done(
      new Unauthorized(
        key ? "The secret key is wrong." : "Send the header Authorization: Bearer <secret key>.",
      ),
    );
  });
}
