import { randomUUID } from "node:crypto";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { isSnowplowClosed, WHY_SNOWPLOW_IS_CLOSED } from "../../core/config/senders.ts";
import { UUID } from "../../core/identity/identifier.ts";
import type { Engine } from "../../engine/engine.ts";
import { BadRequest, TooLarge } from "../../protocols/request.ts";
import { type SnowplowDelivery, snowplowPixel } from "../../protocols/snowplow.ts";
import { SnowplowClosed } from "../http/failures.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { type BodyReader, bulkReader } from "./body-readers.ts";
import { type Collector, refuseIfSingleAndBad } from "./collector.ts";
import { pixelRoute, queryTextOf } from "./pixel.ts";

const COOKIE_ATTRIBUTES = `Max-Age=${365 * 86_400}; Path=/; Secure; HttpOnly; SameSite=None`;
const OWN_FOLDERS = ["api", "v1", "public"];

type Read = (delivery: Omit<SnowplowDelivery, "receivedAt">, cookie: string | undefined) => BodyReader;

/** Snowplow's collector API. `onRefusal` is called for each request that the configuration does not let in. */
export function snowplowRoutes(
  app: FastifyInstance,
  collector: Collector,
  engine: Engine,
  onRefusal: Report,
): void {
  const collect = async (request: FastifyRequest, reply: FastifyReply, read: Read): Promise<void> => {
    if (isSnowplowClosed(engine.config)) {
      const refusal = new SnowplowClosed(`A Snowplow request was refused. ${WHY_SNOWPLOW_IS_CLOSED}`);
      onRefusal(refusal);
      throw refusal;
    }
    const { headers } = request;
    const anonymous = headers["sp-anonymous"] !== undefined;
    const returnedCookie = cookieIn(headers.cookie);
    const cookie = anonymous ? undefined : (returnedCookie ?? randomUUID());
    if (cookie) reply.header("set-cookie", `sp=${cookie}; ${COOKIE_ATTRIBUTES}`);
    reply.header("cache-control", "no-cache, no-store, must-revalidate");
    try {
      const delivery = { anonymous, returnedCookie, userAgent: headers["user-agent"] };
      refuseIfSingleAndBad(await collector.collect(request, read(delivery, cookie)));
    } catch (error) {
      // Snowplow's trackers retry a 413 for ever, and hold back every later event.
      throw error instanceof TooLarge ? new BadRequest(error.message, { cause: error }) : error;
    }
  };

  // This is the operation `snowplowPost`. It answers at any path of two segments, because sites rename
  // `/com.snowplowanalytics.snowplow/tp2` with the tracker's `postPath`.
  app.post<{ Params: { vendor: string } }>("/:vendor/:version", async (request, reply) => {
    if (OWN_FOLDERS.includes(request.params.vendor)) return reply.callNotFound();
    await collect(request, reply, (delivery) =>
      bulkReader(engine.config, { protocol: "snowplow", delivery }),
    );
    return "ok";
  });

  pixelRoute(app, "snowplowPixel", async ({ request, reply }) => {
    const query = queryTextOf(request);
    const { appIds } = engine.config;
    await collect(request, reply, (delivery, cookie) => ({
      isTrusted: () => true,
      arrivals: (_, receivedAt) => [snowplowPixel(query, { ...delivery, receivedAt, appIds }, cookie)],
    }));
  });
}

function cookieIn(header: string | undefined): string | undefined {
  const value = /(?:^|;) *sp=([^;]*)/.exec(header ?? "")?.[1];
  return value !== undefined && UUID.test(value) ? value : undefined;
}
