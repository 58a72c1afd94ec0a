import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { quote, suggest } from "../core/errors.ts";
import { UUID } from "../core/identity/identifier.ts";
import { isoTime } from "../core/timestamp.ts";
import type { Engine } from "../engine/engine.ts";
import type { Admission } from "./admission.ts";
import { NotFound, Unauthorized } from "./failures.ts";
import { encodeCursor, readAt, readPage } from "./query.ts";
import { VERSION } from "./version.ts";

interface ByRef {
  Params: { ref: string };
}

/** Everything under `/api`. No CORS: the secret key belongs on servers. */
export function apiRoutes(
  app: FastifyInstance,
  engine: Engine,
  admission: Admission,
  secretKey: string,
): void {
  const startedAt = isoTime(engine.clock());
  const expected = digest(secretKey);
  app.addHook("onRequest", (request, reply, done) => {
    const [, key = ""] = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "") ?? [];
    reply.header("cache-control", "no-store");
    if (timingSafeEqual(digest(key), expected)) return done();
    reply.header("www-authenticate", "Bearer");
    done(
      new Unauthorized(
        key ? "The secret key is wrong." : "Send the header Authorization: Bearer <secret key>.",
      ),
    );
  });

  app.get<ByRef>("/profiles/:ref", async ({ params, query }) => {
    const at = readAt(query);
    return (await engine.profiles.read(params.ref, at)) ?? noProfile(engine, params.ref, at);
  });

  app.get<ByRef>("/profiles/:ref/events", async ({ params, query }) => {
    const { items, next } =
      (await engine.profiles.events(params.ref, readPage(query))) ?? noProfile(engine, params.ref);
    return { events: items, next: encodeCursor(next) };
  });

  app.get("/rejected", async ({ query }) => {
    const { items, next } = await engine.rejected.list(readPage(query));
    return { rejected: items, next: encodeCursor(next) };
  });

  app.get("/identity", () => engine.identityHealth());

  app.get("/status", async () => ({
    version: VERSION,
    startedAt,
    backlog: engine.worker.backlog,
    events: engine.ingest.counts,
    junk: Object.fromEntries(engine.ingest.junk),
    overloads: admission.refused,
    rollupSteps: engine.worker.counts.rollupSteps,
  }));
}

/** Digests have one length, so comparing them gives away nothing of the key's. */
function digest(key: string): Buffer {
  return hash("sha256", key, "buffer");
}

function noProfile({ config }: Engine, ref: string, at?: number): never {
  const types = config.identity.types.map(({ name }) => name);
  const [type = "", value] = ref.split(":");
  let hint = "";
  if (value === undefined && !UUID.test(ref)) hint = " Give a profile id, or type:value, such as user_id:42.";
  else if (value !== undefined && !types.includes(type))
    hint = ` There is no such type. ${suggest(type, types)}`;
  throw new NotFound(
    `No profile has ${quote(ref)}${at === undefined ? "" : ` and an event by ${isoTime(at)}`}.${hint}`,
  );
}
