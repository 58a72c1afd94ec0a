import type { FastifyInstance, FastifyReply } from "fastify";
import type { Engine } from "../../engine/engine.ts";
import {
  columnTypeOf,
  EXPORT_FORMAT,
  type ExportHeader as Header,
  type ExportTrailer as Trailer,
} from "../../engine/engine.ts";
import { segmentMessageOf } from "../../protocols/segment-record.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { takes } from "../http/inputs.ts";
import { sendLines } from "../http/json-lines.ts";
import { readAt, type WithQuery } from "../http/query.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { requireAudience } from "./profiles.ts";

/** What `export` calls, under `/api`. They are POSTs, so that a read-only key cannot carry off the whole store. */
export function exportRoutes(app: FastifyInstance, engine: Engine, report: Report): void {
  const send = <Item>(
    reply: FastifyReply,
    pages: AsyncIterable<Item[]>,
    recordOf: (item: Item) => object = (item) => item as object,
  ): FastifyReply => {
    engine.checkReady();
    const header: Header = {
      backstitchExport: EXPORT_FORMAT,
      attributes: engine.config.definitions.attributes.map((attribute) => ({
        name: attribute.name,
        type: columnTypeOf(attribute),
      })),
    };
    return sendLines(reply, linesOf(header, pages, recordOf), report);
  };

  app.post("/export/events", (_, reply) =>
    send(reply, engine.exportEvents(), ({ event, profileId }) => segmentMessageOf(event, profileId)),
  );

  const takesAt = takes({ query: ["at"] });
  app.post<WithQuery>("/export/profiles", takesAt, ({ query }, reply) =>
    send(reply, engine.exportProfiles({ at: readAt(query) })),
  );

  app.post<WithQuery & { Params: { name: string } }>(
    "/export/audiences/:name",
    takesAt,
    ({ params: { name }, query }, reply) => {
      requireAudience(engine, name);
      return send(reply, engine.exportProfiles({ audience: name, at: readAt(query) }));
    },
  );
}

async function* linesOf<Item>(
  header: Header,
  pages: AsyncIterable<Item[]>,
  recordOf: (item: Item) => object,
): AsyncGenerator<string> {
  yield lineOf(header);
  const trailer: Trailer = { rows: 0 };
  for await (const page of pages) {
    let lines = "";
    for (const item of page) {
      if (shouldYield()) await yieldToOthers();
      lines += lineOf(recordOf(item));
    }
    trailer.rows += page.length;
    // A small audience can be silent for long. A proxy would give up, and a reader that has left go unnoticed.
    yield lines || "\n";
  }
  yield lineOf(trailer);
}

function lineOf(content: object): string {
  return `${JSON.stringify(content)}\n`;
}
