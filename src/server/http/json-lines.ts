import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import type { Report } from "../monitoring/fault-log.ts";

export function sendLines(
  reply: FastifyReply,
  lines: AsyncIterable<string>,
  report: Report,
  type = "application/jsonl",
): FastifyReply {
  const stream = Readable.from(lines, { objectMode: false });
  // A fault after the first line can only cut the answer off, so the log must hold its cause.
  stream.on("error", (error) => reply.raw.headersSent && report(error));
  return reply.type(type).send(stream);
}
