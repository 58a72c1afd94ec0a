import type { FastifyInstance } from "fastify";

export function measure(
  _app: FastifyInstance,
  _status: () => Promise<object>,
): (api: FastifyInstance) => void {
  return () => {};
}
