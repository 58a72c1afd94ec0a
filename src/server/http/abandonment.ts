import type { FastifyReply } from "fastify";

/** For long work that is of no use once its caller has gone. */
export function whenAbandoned({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  raw.once("close", () => controller.abort());
  return controller.signal;
}
