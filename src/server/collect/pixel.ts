import type { FastifyReply, FastifyRequest } from "fastify";

const TRANSPARENT_GIF = Buffer.from("R0lGODlhAQABAPAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");

/** Route options for a tracking pixel. A link checker's HEAD request must not store an event. */
export const PIXEL_ROUTE = { exposeHeadRoute: false };

/** As it was sent, without the question mark. */
export function queryTextOf({ url }: FastifyRequest): string {
  return url.replace(/^[^?]*\??/, "");
}

export function sendPixel(reply: FastifyReply): FastifyReply {
  return reply
    .header("cache-control", "no-cache, no-store, must-revalidate")
    .type("image/gif")
    .send(TRANSPARENT_GIF);
}
