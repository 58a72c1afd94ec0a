import { z } from "zod";
import type { JsonObject } from "../core/json.ts";
import { ANSWERS } from "./answers.ts";
import { BODIES } from "./bodies.ts";
import { type Operation, rightsFor } from "./operation.ts";
import { OPERATIONS } from "./operations.ts";
import { TRACKER_BODIES } from "./tracker-bodies.ts";

const NAMED_SCHEMAS: Record<string, z.ZodType> = { ...TRACKER_BODIES, ...BODIES, ...ANSWERS };

const SECURITY: Record<"secretKey" | "writeKey" | "basicKey", JsonObject[]> = {
  secretKey: [{ secretKey: [] }],
  // A write key may also be in the body or the query, and a server without write_keys needs none.
  writeKey: [{ writeKey: [] }, {}],
  basicKey: [{ basicKey: [] }],
};

const JSON_LINES = "A header, the rows, and a trailer that counts them. Without the trailer, it was cut off.";

/** The OpenAPI document of a server of this version. */
export function openApiDocument(version: string): JsonObject {
  const paths: Record<string, JsonObject> = {};
  for (const [operationId, operation] of Object.entries<Operation>(OPERATIONS)) {
    const described = describeOperation(operation);
    for (const path of [operation.path, ...(operation.aliases ?? [])]) {
      const template = path.replace(/:(\w+)/g, "{$1}");
      // An operation id must be unique, so an alias has none.
      const id: JsonObject =
        path === operation.path ? { operationId } : { description: `The same as ${operation.path}` };
      paths[template] = { ...paths[template], [operation.method.toLowerCase()]: { ...id, ...described } };
    }
  }
  return {
    openapi: "3.1.0",
    info: {
      title: "Backstitch",
      version,
      description: "Tracker events in, stitched and current profiles out.",
    },
    paths,
    components: {
      schemas: namedSchemas(),
      securitySchemes: {
        secretKey: { type: "http", scheme: "bearer" },
        writeKey: basic("The write key"),
        basicKey: basic("A key with the right read"),
      },
    },
  };
}

function describeOperation(operation: Operation): JsonObject {
  const { path, summary, query, answer, status = 200, canStream, isInternal } = operation;
  const key = path.startsWith("/api/") ? "secretKey" : operation.key;
  const body = operation.body ?? operation.rawBody;
  const failures = { ...(key === "secretKey" && sharedFailures(operation)), ...operation.failures };
  const failure =
    key === "basicKey" ? contentOf("SegmentError") : contentOf("Problem", "application/problem+json");
  return {
    summary,
    ...(isInternal && { "x-internal": true, description: "Private to the commands of the same version." }),
    ...(key && { security: SECURITY[key] }),
    parameters: [...pathParameters(path), ...queryParameters(query)],
    ...(body && { requestBody: { required: true, content: contentOf(body) } }),
    responses: {
      [status]: {
        description: answer === "application/jsonl" ? JSON_LINES : summary,
        content: { ...contentOf(answer), ...(canStream && contentOf("text/event-stream")) },
      },
      ...Object.fromEntries(
        Object.entries(failures).map(([code, description]) => [code, { description, content: failure }]),
      ),
    },
  };
}

/** The failures of every operation under `/api/`. */
function sharedFailures(operation: Operation): JsonObject {
  return {
    400: "A bad parameter or body",
    401: "No key, or a wrong one",
    403: `The key needs the right ${rightsFor(operation).join(" and ")}`,
    503: "The store is unavailable",
  };
}

function pathParameters(path: string): JsonObject[] {
  return (path.match(/(?<=:)\w+/g) ?? []).map((name) => ({
    name,
    in: "path",
    required: true,
    ...(name === "ref" && { description: "A profile id, or a URL-encoded `type:value`" }),
    schema: { type: "string" },
  }));
}

function queryParameters(query: Operation["query"]): JsonObject[] {
  return Object.entries<z.ZodType>(query?.shape ?? {}).map(([name, parameter]) => {
    const { $schema, description, ...schema } = z.toJSONSchema(parameter, { io: "input" });
    // zod leaves out the default of a parameter that it converts, such as `limit`.
    const { success: isOptional, data: ifAbsent } = parameter.safeParse(undefined);
    if (typeof ifAbsent === "number") schema.default = ifAbsent;
    return {
      name,
      in: "query",
      required: !isOptional,
      ...(description && { description }),
      schema: schema as JsonObject,
    };
  });
}

/** `name` is that of a schema, or else a content type. */
function contentOf(name: string, jsonType = "application/json"): JsonObject {
  return name in NAMED_SCHEMAS ? { [jsonType]: { schema: { $ref: addressOf(name) } } } : { [name]: {} };
}

function namedSchemas(): JsonObject {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(NAMED_SCHEMAS)) registry.add(schema, { id });
  // As "output", objects would forbid other fields, and generated clients would break when an answer gains one.
  const { schemas } = z.toJSONSchema(registry, { io: "input", uri: addressOf });
  return Object.fromEntries(
    Object.entries(schemas).map(([name, { $schema, $id, ...schema }]) => [name, schema as JsonObject]),
  );
}

function addressOf(name: string): string {
  return `#/components/schemas/${name}`;
}

function basic(key: string): JsonObject {
  return { type: "http", scheme: "basic", description: `${key} as the user name, with no password` };
}
