import { randomUUID } from "node:crypto";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { UUID } from "../core/identity/identifier.ts";
import type { Engine } from "../engine/engine.ts";
import { BadRequest, TooLarge } from "../protocols/request.ts";
import { type SnowplowDelivery, snowplowPixel } from "../protocols/snowplow.ts";
import { type Collector, refuseIfSingleAndBad } from "./collector.ts";
import { bulkReading, type Reading } from "./readings.ts";

const COOKIE_ATTRIBUTES = `Max-Age=${365 * 86_400}; Path=/; Secure; HttpOnly; SameSite=None`;
const PIXEL = Buffer.from("R0lGODlhAQABAPAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");
const OWN_FOLDERS = ["api", "v1", "public"];

type Read = (delivery: Omit<SnowplowDelivery, "receivedAt">, cookie: string | undefined) => Reading;

export function snowplowRoutes(app: FastifyInstance, collector: Collector, engine: Engine): void {
  const collect = async (request: FastifyRequest, reply: FastifyReply, read: Read): Promise<void> => {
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
      throw error instanceof TooLarge ? new BadRequest(error.message) : error;
    }
  };

  // Any two segments, since sites rename `/com.snowplowanalytics.snowplow/tp2` with the tracker's `postPath`.
  app.post<{ Params: { vendor: string } }>("/:vendor/:version", async (request, reply) => {
    if (OWN_FOLDERS.includes(request.params.vendor)) return reply.callNotFound();
    await collect(request, reply, (delivery) =>
      bulkReading(engine.config, { protocol: "snowplow", delivery }),
    );
    return "ok";
  });

  for (const path of ["/i", "/ice.png", "/com.snowplowanalytics.snowplow/tp2"]) {
    app.get(path, { exposeHeadRoute: false }, async (request, reply) => {
      const query = request.url.replace(/^[^?]*\??/, "");
      await collect(request, reply, (delivery, cookie) => ({
        isTrusted: () => true,
        arrivals: (_, receivedAt) => [snowplowPixel(query, { ...delivery, receivedAt }, cookie)],
      }));
      reply.type("image/gif");
      return PIXEL;
    });
  }
}

function cookieIn(header: string | undefined): string | undefined {
  const value = /(?:^|;) *sp=([^;]*)/.exec(header ?? "")?.[1];
  return value !== undefined && UUID.test(value) ? value : undefined;
}
