import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Event } from "../../core/event.ts";
import type { Engine, PreparedEvents } from "../../engine/engine.ts";
import { EVENT_OVERHEAD_BYTES, type Receipt } from "../../engine/engine.ts";
import { BadRequest, textOf } from "../../protocols/request.ts";
import type { Admission, Hold } from "../http/admission.ts";
import { RejectedAlone } from "../http/failures.ts";
import type { BodyReader } from "./body-readers.ts";
import type { PreparerPool } from "./threads/preparer-pool.ts";

const PREFLIGHT_SECONDS = 86_400;

/**
 * Takes the events in a request: reads its body, prepares the events (on another thread if it can), and stores them.
 */
export class Collector {
  readonly #engine: Engine;
  readonly #admission: Admission;
  readonly #threads: PreparerPool;

  constructor(engine: Engine, admission: Admission, threads: PreparerPool) {
    this.#engine = engine;
    this.#admission = admission;
    this.#threads = threads;
  }

  collect(request: FastifyRequest, reader: BodyReader): Promise<Receipt> {
    return this.prepareThen(request, reader, this.#engine.ingest.store);
  }

  prepareThen<Result>(
    request: FastifyRequest,
    reader: BodyReader,
    store: (prepared: PreparedEvents) => Promise<Result>,
    askedBy?: Event["askedBy"],
  ): Promise<Result> {
    // Chaining with `then` lets the body and its parsed events be freed during the write. The answer still waits for it.
    const take = (body: Buffer, hold: Hold): Promise<Result> =>
      this.prepare(body, reader, hold, askedBy).then(store);
    return this.#admission.withBody(request.raw, take, { isUrgent: askedBy !== undefined });
  }

  async prepare(
    body: Uint8Array,
    reader: BodyReader,
    hold: Hold,
    askedBy?: Event["askedBy"],
  ): Promise<PreparedEvents> {
    const { ingest, clock, config } = this.#engine;
    const receivedAt = clock();
    const elsewhere = reader.bulk && this.#threads.prepare(config, { bulk: reader.bulk, body, receivedAt });
    const prepared = elsewhere && (await elsewhere);
    if (prepared) {
      const overhead = (prepared.encodedEvents.length + prepared.rejections.length) * EVENT_OVERHEAD_BYTES;
      hold(prepared.encodedEvents.reduce((bytes, { encoded }) => bytes + encoded.length, overhead));
      return prepared;
    }
    const text = reader.query ?? textOf(body);
    try {
      const arrivals = reader.arrivals(text, receivedAt);
      hold(arrivals.length * EVENT_OVERHEAD_BYTES);
      return ingest.prepare(arrivals, receivedAt, askedBy, hold);
    } catch (error) {
      if (!(error instanceof BadRequest) || !reader.isTrusted()) throw error;
      hold(text.length);
      await ingest.reject({ reason: error.message, receivedAt, raw: text });
      throw error;
    }
  }
}

/** Throws `RejectedAlone` if the request held one event and that event was rejected. */
export function refuseIfSingleAndBad({ accepted, rejected }: Receipt): void {
  const [only, ...others] = rejected;
  if (only && accepted === 0 && others.length === 0) throw new RejectedAlone(only.reason);
}

/** Any site may send events. Trackers send credentials, so the origin is echoed: `*` would be refused. */
export function allowAnyOrigin(app: FastifyInstance): void {
  app.addHook("onRequest", ({ headers, url }, reply, done) => {
    // The catch-all paths also see requests that miss their route under /api.
    if (headers.origin !== undefined && !url.startsWith("/api/")) {
      reply.headers({
        "access-control-allow-origin": headers.origin,
        "access-control-allow-credentials": "true",
        "access-control-expose-headers": "Retry-After",
        vary: "Origin",
      });
    }
    done();
  });
  app.options("/*", ({ headers }, reply) => {
    reply.headers({
      "access-control-allow-methods": "GET, POST, OPTIONS",
      "access-control-allow-headers":
        headers["access-control-request-headers"] ?? "Content-Type, SP-Anonymous",
      "access-control-max-age": PREFLIGHT_SECONDS,
    });
    reply.code(200).send();
  });
}
