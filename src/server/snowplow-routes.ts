import { randomUUID } from "node:crypto";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Arrival } from "../core/event.ts";
import { UUID } from "../core/identity/identifier.ts";
import { BadRequest, TooLarge } from "../protocols/request.ts";
import { type SnowplowDelivery, snowplowBatch, snowplowPixel } from "../protocols/snowplow.ts";
import { type Collector, parseBody, refuseIfSingleAndBad } from "./collector.ts";

const COOKIE_ATTRIBUTES = `Max-Age=${365 * 86_400}; Path=/; Secure; HttpOnly; SameSite=None`;
const PIXEL = Buffer.from("R0lGODlhAQABAPAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");
const OWN_FOLDERS = ["api", "v1", "public"];

type Read = (body: string, delivery: SnowplowDelivery, cookie: string | undefined) => Arrival[];

export function snowplowRoutes(app: FastifyInstance, collector: Collector): void {
  const collect = async (request: FastifyRequest, reply: FastifyReply, read: Read): Promise<void> => {
    const { headers } = request;
    const anonymous = headers["sp-anonymous"] !== undefined;
    const returnedCookie = cookieIn(headers.cookie);
    const cookie = anonymous ? undefined : (returnedCookie ?? randomUUID());
    if (cookie) reply.header("set-cookie", `sp=${cookie}; ${COOKIE_ATTRIBUTES}`);
    reply.header("cache-control", "no-cache, no-store, must-revalidate");
    try {
      const receipt = await collector.collect(request, {
        isTrusted: () => true,
        arrivals: (body, receivedAt) =>
          read(body, { receivedAt, anonymous, returnedCookie, userAgent: headers["user-agent"] }, cookie),
      });
      refuseIfSingleAndBad(receipt);
    } catch (error) {
      // Snowplow's trackers retry a 413 for ever, and hold back every later event.
      throw error instanceof TooLarge ? new BadRequest(error.message) : error;
    }
  };

  // Any two segments, since sites rename `/com.snowplowanalytics.snowplow/tp2` with the tracker's `postPath`.
  app.post<{ Params: { vendor: string } }>("/:vendor/:version", async (request, reply) => {
    if (OWN_FOLDERS.includes(request.params.vendor)) return reply.callNotFound();
    await collect(request, reply, (body, delivery) => snowplowBatch(parseBody(body), delivery));
    return "ok";
  });

  for (const path of ["/i", "/ice.png", "/com.snowplowanalytics.snowplow/tp2"]) {
    app.get(path, { exposeHeadRoute: false }, async (request, reply) => {
      const query = request.url.replace(/^[^?]*\??/, "");
      await collect(request, reply, (_, delivery, cookie) => [snowplowPixel(query, delivery, cookie)]);
      reply.type("image/gif");
      return PIXEL;
    });
  }
}

function cookieIn(header: string | undefined): string | undefined {
  const value = /(?:^|;) *sp=([^;]*)/.exec(header ?? "")?.[1];
  return value !== undefined && UUID.test(value) ? value : undefined;
}
