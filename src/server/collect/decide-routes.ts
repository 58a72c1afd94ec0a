import type { FastifyInstance } from "fastify";
import { field } from "../../core/json.ts";
import type { Engine } from "../../engine/engine.ts";
import { segmentMessage, sourceNamedBy } from "../../protocols/segment.ts";
import { route } from "../http/route.ts";
import { type BodyReader, parseBody } from "./body-readers.ts";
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
  route(api, "decide", ({ request }) =>
    collector.prepareThen(
      request,
      reader,
      (prepared) => engine.decide(prepared, refuseIfSingleAndBad),
      "api",
    ),
  );
}
