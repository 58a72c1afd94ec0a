import type { FastifyInstance, FastifyRequest } from "fastify";
import { quote, suggest } from "../../core/errors.ts";
import { isObject, type Json } from "../../core/json.ts";
import { BadRequest, textOf } from "../../protocols/request.ts";
import { parseBody } from "../collect/body-readers.ts";
import type { Admission } from "./admission.ts";

/** What a route reads from a request, besides its path. A route that declares nothing takes nothing. */
export interface Inputs {
  query?: readonly string[];
  /** The query parameters that may be given more than once. */
  repeatable?: readonly string[];
  /** The fields of a JSON body, which is then parsed into `request.body`. With "raw", the route reads the body itself. */
  body?: readonly string[] | "raw";
}

declare module "fastify" {
  interface FastifyContextConfig {
    inputs?: Inputs;
  }
}

/** Route options that declare the route's inputs. */
export function takes(inputs: Inputs): { config: { inputs: Inputs } } {
  return { config: { inputs } };
}

/**
 * Refuses every query parameter and body field that a route has not declared. If it were ignored, the caller would
 * take the answer to another question for the answer to theirs.
 */
export function refuseUnknownInputs(app: FastifyInstance, admission: Admission): void {
  app.addHook("preValidation", (request, _, done) => {
    if (request.is404) return done();
    const { query = [], repeatable = [], body = [] } = request.routeOptions.config.inputs ?? {};
    for (const [name, value] of Object.entries(request.query as object)) {
      if (!query.includes(name)) return done(unknown("parameter", name, query));
      if (Array.isArray(value) && !repeatable.includes(name))
        return done(new BadRequest(`${name} is given more than once.`));
    }
    if (body === "raw" || !hasBody(request)) return done();
    admission
      .withBody(request.raw, async (bytes) => {
        request.body = readFields(textOf(bytes), body);
      })
      .then(() => done(), done);
  });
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
