import type { FastifyInstance, FastifyReply } from "fastify";
import { ownerOf } from "../../core/config/actions.ts";
import type { Definitions } from "../../core/config/definitions.ts";
import { compileQuestion, rememberingCompiler } from "../../core/config/question.ts";
import type { Entity, EntityType } from "../../core/entities/entity.ts";
import { quote, suggest } from "../../core/errors.ts";
import {
  attributeColumns,
  chosenColumns,
  type Engine,
  EXPORT_FORMAT,
  type ExportHeader as Header,
  type Selection,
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
import { entityTypeNamed, requireAudience } from "./not-found.ts";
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
    return sendLines(
      reply,
      jsonLinesOf(
        { backstitchExport: EXPORT_FORMAT, ...headerOf(engine.config.definitions), ...about },
        pages,
        recordOf,
      ),
      report,
    );
  };

  route(app, "exportEvents", ({ reply }) =>
    send(reply, engine.queries.events(), {
      recordOf: ({ event, profileId }) => segmentMessageOf(event, profileId),
    }),
  );

  route(app, "exportProfiles", ({ query: { at }, reply }) => send(reply, engine.queries.profiles({ at })));

  const sendEntities = (reply: FastifyReply, name: string, selection: Selection): FastifyReply => {
    const type = entityTypeNamed(engine, name);
    return send(reply, engine.queries.entities(type, selection), {
      ...headerOf(type.definitions, type),
      recordOf: withId,
    });
  };

  route(app, "exportEntities", ({ params: { type }, query: { at }, reply }) =>
    sendEntities(reply, type, { at }),
  );

  route(app, "exportAudience", ({ params: { name: audience }, query: { at }, reply }) => {
    requireAudience(engine, audience);
    const owner = ownerOf([], audience, engine.config.definitions);
    if (owner) return sendEntities(reply, owner.name, { audience, at });
    return send(reply, engine.queries.profiles({ audience, at }));
  });

  route(app, "exportQuery", ({ query: { format }, body, reply }) => {
    const question = compiled(() => compileQuestion(body, engine.config));
    const options = { at: body.at, signal: whenAbandoned(reply) };
    const header = headerOf(question.definitions, question.entityType);
    if (format !== "csv" && !body.select)
      return send(reply, engine.queries.matchingProfiles(question, options), {
        ...header,
        recordOf: (whole) => ("key" in whole ? withId(whole) : whole),
      });
    const rows = engine.queries.matchingRows(question, options);
    if (format !== "csv") return send(reply, rows, { ...header, columns: chosenColumns(question) });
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

function headerOf(
  definitions: Definitions,
  type?: EntityType,
): Pick<Header, "attributes" | "entity" | "entityTypes"> {
  const names = definitions.entityTypes.map(({ name }) => name);
  return {
    attributes: attributeColumns(definitions),
    entity: type?.name,
    entityTypes: names.length > 0 ? names : undefined,
  };
}

/** An entity's row has the same `id` whether it is whole or has chosen columns. */
function withId(entity: Entity): object {
  return { id: entity.key, ...entity };
}
