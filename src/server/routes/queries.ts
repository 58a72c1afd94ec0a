import type { FastifyInstance } from "fastify";
import { parseDefinitions } from "../../core/config/drafts.ts";
import { YamlProblem } from "../../core/config/yaml.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import type { Engine } from "../../engine/engine.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { exportRoutes } from "./exports.ts";

/** Asking about many profiles at once. */
export function queryRoutes(app: FastifyInstance, engine: Engine, report: Report): void {
  exportRoutes(app, engine, report);

  route(app, "preview", async ({ body, reply }) => {
    try {
      const definitions = parseDefinitions(body.definitions, engine.config);
      return await engine.queries.preview(definitions, body.profile ?? undefined, whenAbandoned(reply));
    } catch (error) {
      if (error instanceof TooCostly) return { problem: { line: 1, message: error.message } };
      if (!(error instanceof YamlProblem)) throw error;
      return { problem: { line: error.line, message: error.detail } };
    }
  });
}
