// What the routes share that compile a caller's expressions, and then run them for a long time.
import type { FastifyReply } from "fastify";
import { EntityBuilding, UserError } from "../../core/errors.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import type { Answering, TypedColumn } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { sendLines } from "../http/json-lines.ts";
import type { Report } from "../monitoring/fault-log.ts";

const EVENT_STREAM = "text/event-stream";
const PROGRESS_MS = 200;

export function compiled<Result>(compile: () => Result): Result {
  try {
    return compile();
  } catch (error) {
    throw error instanceof UserError && !(error instanceof EntityBuilding)
      ? new BadRequest(error.message)
      : error;
  }
}

/** Whether work has ended only because its caller has left, which is no fault of the server's. */
export function isAbandoned(error: unknown): boolean {
  return error instanceof Error && error.name === "AbortError";
}

export function rethrowForCaller(error: unknown): never {
  throw error instanceof TooCostly || isAbandoned(error) ? new BadRequest((error as Error).message) : error;
}

/** Gives the answer alone, or sends it after its progress if the caller accepts server-sent events. */
export async function sendAnswer<Answer>(
  reply: FastifyReply,
  work: Answering<Answer>,
  report: Report,
  columns?: TypedColumn[],
): Promise<Answer | FastifyReply> {
  if (reply.request.headers.accept?.includes(EVENT_STREAM))
    // nginx would otherwise hold the events back.
    return sendLines(reply.header("x-accel-buffering", "no"), eventsOf(work, columns), report, EVENT_STREAM);
  for (;;) {
    const step = await work.next().catch(rethrowForCaller);
    if (step.done) return step.value;
  }
}

async function* eventsOf(
  work: Answering<unknown>,
  columns: TypedColumn[] | undefined,
): AsyncGenerator<string> {
  if (columns) yield eventOf("columns", columns);
  try {
    for (let dueAt = 0; ; ) {
      const step = await work.next();
      if (step.done) return yield eventOf("answer", step.value);
      if (performance.now() < dueAt) continue;
      dueAt = performance.now() + PROGRESS_MS;
      yield eventOf("progress", step.value);
    }
  } catch (error) {
    if (error instanceof TooCostly || error instanceof EntityBuilding)
      yield eventOf("problem", { detail: error.message });
    else if (!isAbandoned(error)) throw error;
  }
}

function eventOf(name: string, data: unknown): string {
  return `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;
}
