import type { FastifyInstance, FastifyReply } from "fastify";
import { compileQuestion, rememberingCompiler } from "../../core/config/question.ts";
import { quote, suggest } from "../../core/errors.ts";
import {
  attributeColumns,
  chosenColumns,
  type Engine,
  EXPORT_FORMAT,
  type ExportHeader as Header,
} from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { segmentMessageOf } from "../../protocols/segment-record.ts";
import { yieldToOthers } from "../../util/scheduler.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { NotFound } from "../http/failures.ts";
import { sendLines } from "../http/json-lines.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { compiled } from "./answering.ts";
import { csvOf, jsonLinesOf } from "./export-lines.ts";
import { requireAudience } from "./not-found.ts";
import type { ScanLimit } from "./scan-limit.ts";

/** What the `export` command calls. */
export function exportRoutes(app: FastifyInstance, engine: Engine, scans: ScanLimit, report: Report): void {
  const send = <Item>(
    reply: FastifyReply,
    pages: AsyncIterable<Item[]>,
    {
      recordOf = (item) => item as object,
      ...about
    }: Partial<Header> & { recordOf?: (item: Item) => object } = {},
  ): FastifyReply => {
    engine.checkReady();
    scans.admit(reply);
    const attributes = attributeColumns(engine.config.definitions);
    return sendLines(
      reply,
      jsonLinesOf({ backstitchExport: EXPORT_FORMAT, attributes, ...about }, pages, recordOf),
      report,
    );
  };

  route(app, "exportEvents", ({ reply }) =>
    send(reply, engine.queries.events(), {
      recordOf: ({ event, profileId }) => segmentMessageOf(event, profileId),
    }),
  );

  route(app, "exportProfiles", ({ query: { at }, reply }) => send(reply, engine.queries.profiles({ at })));

  route(app, "exportAudience", (call) => {
    const audience = call.params.name;
    requireAudience(engine, audience);
    return send(call.reply, engine.queries.profiles({ audience, at: call.query.at }));
  });

  route(app, "exportQuery", ({ query: { format }, body, reply }) => {
    const question = compiled(() => compileQuestion(body, engine.config));
    const options = { at: body.at, signal: whenAbandoned(reply) };
    const attributes = attributeColumns(question.definitions);
    if (format !== "csv" && !body.select)
      return send(reply, engine.queries.matchingProfiles(question, options), { attributes });
    const rows = engine.queries.matchingRows(question, options);
    if (format !== "csv") return send(reply, rows, { attributes, columns: chosenColumns(question) });
    engine.checkReady();
    scans.admit(reply);
    const names = ["id", ...question.columns.map(({ name }) => name)];
    return sendLines(reply, csvOf(names, rows), report, "text/csv; charset=utf-8");
  });

  // The command sends the same question with every part of its file.
  const compileForRows = rememberingCompiler();
  route(app, "exportRows", async (call) => {
    const { reply } = call;
    const signal = whenAbandoned(reply);
    // Parsing the body, validating it and compiling take milliseconds each, so reads may come between them.
    await yieldToOthers();
    const { definitions, select, rows } = call.body;
    await yieldToOthers();
    const { config } = engine;
    const question = compiled(() => compileForRows({ definitions, select: select ?? "attributes" }, config));
    const identifierTypes = config.identity.types.map(({ name }) => name);
    const stray = rows
      .flatMap(({ identifiers }) => identifiers)
      .find((text) => config.identity.rankOf(text) < 0);
    if (stray !== undefined)
      throw new BadRequest(
        `${quote(stray)} is not type:value with a known type. ${suggest(stray.split(":")[0] ?? "", identifierTypes)}`,
      );
    return send(reply, engine.queries.trainingRows(question, rows, signal), {
      columns: chosenColumns(question),
      timezone: config.timezone,
      identifierTypes,
    });
  });

  route(app, "exportPerson", async ({ params: { ref }, reply }) => {
    const items = await engine.queries.person(ref);
    if (!items)
      throw new NotFound(
        `Nothing is held about ${quote(ref)}. Name a profile id, or type:value such as user_id:42.`,
      );
    return send(reply, items, {
      recordOf: (item) => ("event" in item ? { event: segmentMessageOf(item.event) } : item),
    });
  });

  // An action that has been removed from the configuration still has its records, so any name is taken.
  route(app, "exportFirings", ({ query: { action }, reply }) =>
    send(reply, engine.queries.firings(action), { recordOf: ({ keys, ...record }) => record }),
  );
}
