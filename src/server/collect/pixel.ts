import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { OperationId } from "../../api/operations.ts";
import { type Call, route } from "../http/route.ts";

type PixelId = Extract<OperationId, `${string}Pixel`>;

const TRANSPARENT_GIF = Buffer.from("R0lGODlhAQABAPAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");

/** Serves a tracking pixel: the answer is an invisible image, once `store` has stored the request's event. */
export function pixelRoute(
  app: FastifyInstance,
  id: PixelId,
  store: (call: Call<PixelId>) => Promise<void>,
): void {
  const answer = async (call: Call<PixelId>): Promise<FastifyReply> => {
    await store(call);
    return call.reply
      .header("cache-control", "no-cache, no-store, must-revalidate")
      .type("image/gif")
      .send(TRANSPARENT_GIF);
  };
  // A link checker's HEAD request must not store an event.
  route(app, id, answer, { exposeHeadRoute: false });
}

/** The request's query as it was sent, without the question mark. */
export function queryTextOf({ url }: FastifyRequest): string {
  return url.replace(/^[^?]*\??/, "");
}
