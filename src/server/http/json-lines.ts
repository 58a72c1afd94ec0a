import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import { BadRequest } from "../../protocols/request.ts";
import type { Report } from "../monitoring/fault-log.ts";

export function sendLines(
  reply: FastifyReply,
  lines: AsyncIterable<string>,
  report: Report,
  type = "application/jsonl",
): FastifyReply {
  const stream = Readable.from(lines, { objectMode: false });
  // A fault after the first line can only cut the answer off, so the log must hold its cause, unless it is the caller's.
  stream.on("error", (error) => reply.raw.headersSent && !(error instanceof BadRequest) && report(error));
  return reply.type(type).send(stream);
}
