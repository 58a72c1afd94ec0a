import type { FastifyInstance, FastifyRequest } from "fastify";
import type { z } from "zod";
import { BODIES } from "../../api/bodies.ts";
import type { Operation } from "../../api/operation.ts";
import { quote, suggest } from "../../core/errors.ts";
import { isObject, type Json } from "../../core/json.ts";
import { BadRequest, textOf } from "../../protocols/request.ts";
import { assert } from "../../util/assert.ts";
import { parseBody } from "../collect/body-readers.ts";
import type { Admission } from "./admission.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    operation?: Operation;
  }
}

/** Gives the value that `input` stands for, or throws `BadRequest` with the schema's first complaint. */
export function validate<Value>(schema: z.ZodType<Value>, input: unknown): Value {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new BadRequest(result.error.issues[0]?.message);
}

/**
 * Refuses every query parameter and body field that a route's operation does not declare, and parses a JSON body into
 * `request.body`. If a misspelt parameter were ignored, the caller would get a wrong answer that looks right.
 */
export function refuseUnknownInputs(app: FastifyInstance, admission: Admission): void {
  app.addHook("preValidation", (request, _, done) => {
    if (request.is404) return done();
    const { operation } = request.routeOptions.config;
    assert(operation, "every route of the API is registered with its operation");
    const { query, repeatable = [], body, rawBody } = operation;
    for (const [name, value] of Object.entries(request.query as object)) {
      if (!query || !Object.hasOwn(query.shape, name))
        return done(unknown("parameter", name, namesIn(query)));
      if (Array.isArray(value) && !repeatable.includes(name))
        return done(new BadRequest(`${name} is given more than once.`));
    }
    if (rawBody || !hasBody(request)) return done();
    admission
      .withBody(request.raw, async (bytes) => {
        request.body = readFields(textOf(bytes), namesIn(body && BODIES[body]));
      })
      .then(() => done(), done);
  });
}

function namesIn(schema: z.ZodObject | undefined): string[] {
  return Object.keys(schema?.shape ?? {});
}

function hasBody({ headers }: FastifyRequest): boolean {
  return Number(headers["content-length"]) > 0 || headers["transfer-encoding"] !== undefined;
}

function readFields(text: string, fields: readonly string[]): Json {
  const body = text.trim() === "" ? null : parseBody(text);
  if (body === null) return null;
  if (!isObject(body)) throw new BadRequest(`The body is ${quote(body)}, where a JSON object was expected.`);
  const stray = Object.keys(body).find((name) => !fields.includes(name));
  if (stray !== undefined) throw unknown("body field", stray, fields);
  return body;
}

function unknown(what: string, name: string, known: readonly string[]): BadRequest {
  return new BadRequest(
    `Unknown ${what} ${quote(name)}. ${suggest(name, known) || "This request takes none."}`,
  );
}
