import type { FastifyInstance, FastifyRequest } from "fastify";
import { messageOf } from "../core/errors.ts";
import type { Arrival, Event } from "../core/event.ts";
import type { Json } from "../core/json.ts";
import type { Engine } from "../engine/engine.ts";
import type { Receipt } from "../engine/ingest.ts";
import { BadRequest } from "../protocols/request.ts";
import { parseSentJson } from "../protocols/sent-json.ts";
import type { Admission, Hold } from "./admission.ts";

const PREFLIGHT_SECONDS = 86_400;

export interface Reading {
  /** The events in a body. Throws `BadRequest` or `Unauthorized`. */
  arrivals(body: string, receivedAt: number): Arrival[];
  /** Whether an unreadable body may be kept for inspection. A stranger's is not. */
  isTrusted(): boolean;
}

/** What every tracking path does with a request. */
export class Collector {
  readonly #engine: Engine;
  readonly #admission: Admission;

  constructor(engine: Engine, admission: Admission) {
    this.#engine = engine;
    this.#admission = admission;
  }

  collect(request: FastifyRequest, reading: Reading, askedBy?: Event["askedBy"]): Promise<Receipt> {
    const { ingest, clock } = this.#engine;
    const take = (body: string, hold: Hold): Promise<Receipt> => {
      const receivedAt = clock();
      try {
        return ingest.receive(reading.arrivals(body, receivedAt), receivedAt, hold, askedBy);
      } catch (error) {
        if (!(error instanceof BadRequest) || !reading.isTrusted()) throw error;
        hold(body.length);
        return ingest
          .reject({ reason: error.message, receivedAt, raw: body })
          .then(() => Promise.reject(error));
      }
    };
    return this.#admission.withBody(request.raw, take, { isUrgent: askedBy !== undefined });
  }
}

export function parseBody(body: string): Json {
  try {
    return parseSentJson(body);
  } catch (error) {
    throw new BadRequest(`The body is not JSON: ${messageOf(error)}`);
  }
}

/** When a request's only event is bad, the request is. */
export function refuseIfSingleAndBad({ accepted, rejected }: Receipt): void {
  const [only, ...others] = rejected;
  if (only && accepted === 0 && others.length === 0) throw new BadRequest(only.reason);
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
