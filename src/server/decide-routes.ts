import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Event } from "../core/event.ts";
import { field } from "../core/json.ts";
import type { Decision } from "../engine/actions/judge.ts";
import type { Engine } from "../engine/engine.ts";
import { segmentMessage } from "../protocols/segment.ts";
import { type Collector, parseBody, type Reading, refuseIfSingleAndBad } from "./collector.ts";
import { DEFAULT_SOURCE, withWriteKey } from "./write-keys.ts";

/** `POST /api/decide`. A write key in the body only names the source. */
export function decideRoute(api: FastifyInstance, engine: Engine, collector: Collector): void {
  const reading: Reading = {
    isTrusted: () => true,
    arrivals(text, receivedAt) {
      const body = parseBody(text);
      const source = engine.config.sources?.get(String(field(body, "writeKey"))) ?? DEFAULT_SOURCE;
      return [segmentMessage(body, { receivedAt, source })];
    },
  };
  api.post("/decide", (request) => decide(engine, collector, request, reading, "api"));
}

/** A browser can claim to be anyone, so it learns only which public actions fired. */
export function publicDecideRoute(app: FastifyInstance, engine: Engine, collector: Collector): void {
  app.post("/public/decide", async (request, reply) => {
    const reading = withWriteKey(engine.config, request, (body, delivery) => [
      segmentMessage(body, delivery),
    ]);
    const { profile, actions: fired } = await decide(engine, collector, request, reading, "public");
    reply.header("cache-control", "no-store");
    // The payload is taken from the configuration: a recorded one may date from when the action was private.
    const actions = engine.config.actions
      .filter(({ name, isPublic }) => isPublic && fired.some((each) => each.name === name))
      .flatMap(({ name, payload }) =>
        profile ? [{ name, payload: payload({ profile, now: engine.clock() }) }] : [],
      );
    return { actions };
  });
}

async function decide(
  engine: Engine,
  collector: Collector,
  request: FastifyRequest,
  reading: Reading,
  askedBy: Event["askedBy"],
): Promise<Decision> {
  const receipt = await collector.collect(request, reading, askedBy);
  refuseIfSingleAndBad(receipt);
  return receipt.asked ? engine.judge.decide(receipt.asked) : { profile: null, actions: [] };
}
