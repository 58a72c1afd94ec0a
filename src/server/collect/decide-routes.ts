import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Event } from "../../core/event.ts";
import { field } from "../../core/json.ts";
import type { Decision, Engine } from "../../engine/engine.ts";
import { segmentMessage, sourceNamedBy } from "../../protocols/segment.ts";
import { route } from "../http/route.ts";
import { keyOutsideBody } from "../http/write-keys.ts";
import { type BodyReader, parseBody, withWriteKey } from "./body-readers.ts";
import { type Collector, refuseIfSingleAndBad } from "./collector.ts";

/**
 * `POST /api/decide`. The secret key authorizes it, so a write key in the body only says which source sent the event.
 */
export function decideRoute(api: FastifyInstance, engine: Engine, collector: Collector): void {
  const reader: BodyReader = {
    isTrusted: () => true,
    arrivals(text, receivedAt) {
      const body = parseBody(text);
      const source = sourceNamedBy(field(body, "writeKey"), engine.config.sources);
      return [segmentMessage(body, { receivedAt, source })];
    },
  };
  route(api, "decide", ({ request }) => decide(engine, collector, request, reader, "api"));
}

/** A browser can claim to be anyone, so it learns only which public actions fired. */
export function publicDecideRoute(app: FastifyInstance, engine: Engine, collector: Collector): void {
  route(app, "publicDecide", async ({ request, reply }) => {
    const reader = withWriteKey(engine.config, keyOutsideBody(request), (body, delivery) => [
      segmentMessage(body, delivery),
    ]);
    const { profile, actions: fired } = await decide(engine, collector, request, reader, "public");
    reply.header("cache-control", "no-store");
    // The payload is computed again, because a recorded one may date from when the action was private.
    const actions = engine.config.actions
      .filter(({ name, isPublic }) => isPublic && fired.some((each) => each.name === name))
      .flatMap(({ name, payload }) =>
        profile ? [{ name, payload: payload({ profile, now: engine.clock() }) }] : [],
      );
    return { actions };
  });
}

function decide(
  engine: Engine,
  collector: Collector,
  request: FastifyRequest,
  reader: BodyReader,
  askedBy: Event["askedBy"],
): Promise<Decision> {
  return collector.prepareThen(
    request,
    reader,
    (prepared) => engine.decide(prepared, refuseIfSingleAndBad),
    askedBy,
  );
}
