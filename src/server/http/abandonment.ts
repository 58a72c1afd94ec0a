import type { FastifyReply } from "fastify";

/** A signal that aborts when the response closes, so that long work can stop once its caller has gone. */
export function whenAbandoned({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  raw.once("close", () => controller.abort());
  return controller.signal;
}
