import type { FastifyInstance, FastifyReply } from "fastify";
import { compileQuestion } from "../../core/config/question.ts";
import { csvRowOf } from "../../core/csv.ts";
import { quote, suggest } from "../../core/errors.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import { field, type JsonObject } from "../../core/json.ts";
import {
  attributeColumns,
  chosenColumns,
  type Engine,
  EXPORT_FORMAT,
  type ExportHeader as Header,
  type ExportTrailer as Trailer,
} from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { segmentMessageOf } from "../../protocols/segment-record.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { NotFound } from "../http/failures.ts";
import { sendLines } from "../http/json-lines.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { compiled, isAbandoned, rethrowForCaller } from "./answering.ts";
import { requireAudience } from "./not-found.ts";

type Pages<Item> = AsyncIterable<Item[]> | Item[][];

/** What the `export` command calls. */
export function exportRoutes(app: FastifyInstance, engine: Engine, report: Report): void {
  const send = <Item>(
    reply: FastifyReply,
    pages: Pages<Item>,
    {
      recordOf = (item) => item as object,
      ...about
    }: Partial<Header> & { recordOf?: (item: Item) => object } = {},
  ): FastifyReply => {
    engine.checkReady();
    const attributes = attributeColumns(engine.config.definitions);
    return sendLines(
      reply,
      linesOf({ backstitchExport: EXPORT_FORMAT, attributes, ...about }, pages, recordOf),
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
    const names = ["id", ...question.columns.map(({ name }) => name)];
    return sendLines(reply, csvOf(names, rows), report, "text/csv; charset=utf-8");
  });

  route(app, "exportRows", async ({ body: { definitions, select, rows }, reply }) => {
    const { config } = engine;
    const question = compiled(() => compileQuestion({ definitions, select: select ?? "attributes" }, config));
    const identifierTypes = config.identity.types.map(({ name }) => name);
    const stray = rows
      .flatMap(({ identifiers }) => identifiers)
      .find((text) => config.identity.rankOf(text) < 0);
    if (stray !== undefined)
      throw new BadRequest(
        `${quote(stray)} is not type:value with a known type. ${suggest(stray.split(":")[0] ?? "", identifierTypes)}`,
      );
    const found = await engine.queries
      .trainingRows(question, rows, whenAbandoned(reply))
      .catch(rethrowForCaller);
    return send(reply, [found], {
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

async function* linesOf<Item>(
  header: Header,
  pages: Pages<Item>,
  recordOf: (item: Item) => object,
): AsyncGenerator<string> {
  yield lineOf(header);
  const trailer: Trailer = { rows: 0 };
  try {
    for await (const page of pages) {
      let lines = "";
      for (const item of page) {
        if (shouldYield()) await yieldToOthers();
        lines += lineOf(recordOf(item));
      }
      trailer.rows += page.length;
      // A small audience can have many empty pages. A blank line keeps proxies from timing out, and the write
      // fails if the reader has gone.
      yield lines || "\n";
    }
    yield lineOf(trailer);
  } catch (error) {
    if (error instanceof TooCostly) yield lineOf({ problem: error.message });
    else if (!isAbandoned(error)) throw error;
  }
}

/** A CSV has no trailer, so a failure breaks the connection. */
async function* csvOf(names: string[], pages: AsyncIterable<JsonObject[]>): AsyncGenerator<string> {
  yield csvRowOf(names);
  try {
    for await (const rows of pages)
      if (rows.length > 0) yield rows.map((row) => csvRowOf(names.map((name) => field(row, name)))).join("");
  } catch (error) {
    if (!isAbandoned(error)) throw error;
  }
}

function lineOf(content: object): string {
  return `${JSON.stringify(content)}\n`;
}
