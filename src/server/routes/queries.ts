import type { FastifyInstance } from "fastify";
import { parseDefinitions } from "../../core/config/drafts.ts";
import { compileProposal } from "../../core/config/proposal.ts";
import { compileQuestion } from "../../core/config/question.ts";
import { YamlProblem } from "../../core/config/yaml.ts";
import { quote, suggest } from "../../core/errors.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import { chosenColumns, type Engine } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { compiled, sendAnswer } from "./answering.ts";
import { exportRoutes } from "./exports.ts";
import { ScanLimit } from "./scan-limit.ts";

/** Asking about many profiles at once. */
export function queryRoutes(app: FastifyInstance, engine: Engine, report: Report): void {
  const scans = new ScanLimit();
  exportRoutes(app, engine, scans, report);

  route(app, "query", ({ body, reply }) => {
    const { sort = "id", limit, percentiles, at } = body;
    const question = compiled(() => compileQuestion(body, engine.config));
    const sorted = sort.replace(/^-/, "");
    const names = ["id", ...question.columns.map(({ name }) => name)];
    if (!names.includes(sorted))
      throw new BadRequest(`To sort by ${quote(sorted)}, select it as a column. ${suggest(sorted, names)}`);
    const sortBy = question.columns.find(({ name }) => name === sorted);
    const options = {
      sortBy,
      isDescending: sorted !== sort,
      limit,
      percentiles,
      at,
      signal: whenAbandoned(reply),
    };
    engine.checkReady();
    scans.admit(reply);
    return sendAnswer(reply, engine.queries.answer(question, options), report, chosenColumns(question));
  });

  route(app, "compare", ({ body, reply }) => {
    const proposal = compiled(() => compileProposal(body, engine.config));
    engine.checkReady();
    scans.admit(reply);
    return sendAnswer(reply, engine.queries.compare(proposal, whenAbandoned(reply)), report);
  });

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
