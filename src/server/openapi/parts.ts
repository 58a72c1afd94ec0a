import type { JsonObject } from "../../core/json.ts";
import { DEFAULT_PAGE_ITEMS, MAX_PAGE_ITEMS } from "../http/query.ts";
import { schemaRef } from "./schemas.ts";

export const text = { type: "string" };

export const REF = {
  name: "ref",
  in: "path",
  required: true,
  description: "A profile id, or a URL-encoded `type:value`",
  schema: text,
};
export const AT = { name: "at", in: "query", description: "Read as of this ISO 8601 time", schema: text };
export const LIMIT = {
  name: "limit",
  in: "query",
  schema: { type: "integer", minimum: 1, maximum: MAX_PAGE_ITEMS, default: DEFAULT_PAGE_ITEMS },
};
export const PAGING: JsonObject[] = [
  LIMIT,
  { name: "cursor", in: "query", description: "The `next` of the page before", schema: text },
];

export const COLLECTOR_FAILURES = problems({
  400: "The body cannot be parsed, or its only event is bad",
  429: "Overloaded; see Retry-After",
  503: "The store cannot write; see Retry-After",
});

export const KEY_FAILURE = problems({ 401: "No secret key, or a wrong one" });

export function segment(operationId: string, summary: string, body: string, answer: string): JsonObject {
  return {
    post: {
      operationId,
      summary,
      security: [{ writeKey: [] }, {}],
      requestBody: { required: true, content: json(body) },
      responses: {
        200: { description: "Stored", content: json(answer) },
        ...COLLECTOR_FAILURES,
        ...problems({ 401: "Unknown write key", 413: "Over 5 MB once inflated" }),
      },
    },
  };
}

export function segmentPixel(type: string): JsonObject {
  return {
    get: {
      operationId: `${type}Pixel`,
      summary: `Store one ${type} event, given in data or as one parameter for each field`,
      parameters: [{ name: "data", in: "query", description: "The event's JSON, in base64", schema: text }],
      responses: {
        200: { description: "Stored", content: { "image/gif": {} } },
        ...COLLECTOR_FAILURES,
        ...problems({ 401: "Unknown write key" }),
      },
    },
  };
}

export function read(
  operationId: string,
  summary: string,
  answer: string,
  parameters: JsonObject[],
  failures: Record<number, string> = {},
): JsonObject {
  return {
    get: {
      operationId,
      summary,
      security: [{ secretKey: [] }],
      parameters,
      responses: {
        200: { description: summary, content: json(answer) },
        ...problems({
          400: "A bad parameter",
          503: "The store cannot be read",
          ...failures,
        }),
        ...KEY_FAILURE,
        ...(parameters.includes(REF) ? problems({ 404: "No such profile" }) : {}),
      },
    },
  };
}

interface Change {
  operationId: string;
  summary: string;
  parameters?: JsonObject[];
  body?: string;
  answer?: string;
  failures?: Record<number, string>;
}

/** An operation that needs the secret key itself. */
export function change({ body, answer = "Success", failures = {}, ...rest }: Change): JsonObject {
  return {
    ...rest,
    security: [{ secretKey: [] }],
    ...(body && { requestBody: { required: true, content: json(body) } }),
    responses: {
      200: { description: "Done", content: json(answer) },
      ...KEY_FAILURE,
      ...problems({
        400: "A bad parameter or body",
        403: "The key can only read",
        503: "The store is unavailable",
        ...failures,
      }),
    },
  };
}

export function inPath(name: string): JsonObject {
  return { name, in: "path", required: true, schema: text };
}

export function json(schema: string): JsonObject {
  return { "application/json": { schema: schemaRef(schema) } };
}

export function problems(descriptions: Record<number, string>): JsonObject {
  const content = { "application/problem+json": { schema: schemaRef("Problem") } };
  return Object.fromEntries(
    Object.entries(descriptions).map(([status, description]) => [status, { description, content }]),
  );
}
