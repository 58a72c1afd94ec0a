import type { FastifyInstance, FastifyReply, FastifyRequest, RouteShorthandOptions } from "fastify";
import { BODIES } from "../../api/bodies.ts";
import type { Operation } from "../../api/operation.ts";
import {
  type AnswerOf,
  type BodyOf,
  OPERATIONS,
  type OperationId,
  type ParamsOf,
  type QueryOf,
} from "../../api/operations.ts";
import { assert } from "../../util/assert.ts";
import { validate } from "./inputs.ts";

/**
 * One request to an operation. `query` and `body` are validated when the handler reads them, and throw `BadRequest`.
 * So a handler can answer 404 for its path before it looks at the rest.
 */
export class Call<Id extends OperationId> {
  readonly request: FastifyRequest;
  readonly reply: FastifyReply;
  readonly #operation: Operation;

  constructor(operation: Operation, request: FastifyRequest, reply: FastifyReply) {
    this.#operation = operation;
    this.request = request;
    this.reply = reply;
  }

  get params(): ParamsOf<Id> {
    return this.request.params as ParamsOf<Id>;
  }

  get query(): QueryOf<Id> {
    const { query } = this.#operation;
    assert(query, "a handler reads a query only if its operation declares one");
    return validate(query, this.request.query) as QueryOf<Id>;
  }

  get body(): BodyOf<Id> {
    const { body } = this.#operation;
    assert(body, "a handler reads a body only if its operation declares one");
    return validate<unknown>(BODIES[body], this.request.body) as BodyOf<Id>;
  }
}

/** A handler returns its JSON answer. One that sends anything else, such as a stream, returns the reply. */
type Result<Id extends OperationId> = [AnswerOf<Id>] extends [never]
  ? FastifyReply
  : AnswerOf<Id> | ((typeof OPERATIONS)[Id] extends { canStream: true } ? FastifyReply : never);

/** Serves an operation of `OPERATIONS`, at its path and its aliases. */
export function route<Id extends OperationId>(
  app: FastifyInstance,
  id: Id,
  handler: (call: Call<Id>) => Result<Id> | Promise<Result<Id>>,
  options: Pick<RouteShorthandOptions, "exposeHeadRoute"> = {},
): void {
  const operation: Operation = OPERATIONS[id];
  const { method, status = 200 } = operation;
  for (const path of [operation.path, ...(operation.aliases ?? [])]) {
    assert(
      path.startsWith(app.prefix) && path.startsWith("/api/") === (app.prefix === "/api"),
      `${id} is served in the scope that checks its key`,
    );
    app.route({
      ...options,
      method,
      url: path.slice(app.prefix.length),
      config: { operation },
      handler: (request, reply) => handler(new Call(operation, request, reply.code(status))),
    });
  }
}
