import type { FastifyInstance } from "fastify";
import type { JsonObject } from "../../core/json.ts";
import { route } from "../http/route.ts";
import { VERSION } from "../version.ts";

/** The document is built when it is first asked for, so that start-up does not wait for the answers' schemas. */
export function openApiRoute(app: FastifyInstance): void {
  let document: JsonObject | undefined;
  route(app, "getOpenApi", async () => {
    document ??= (await import("../../api/openapi.ts")).openApiDocument(VERSION);
    return document;
  });
}
