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
import { sendLines } from "../http/json-lines.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { requireAudience } from "./not-found.ts";

/** What the `export` command calls. */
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

  route(app, "exportEvents", ({ reply }) =>
    send(reply, engine.queries.events(), ({ event, profileId }) => segmentMessageOf(event, profileId)),
  );

  route(app, "exportProfiles", ({ query: { at }, reply }) => send(reply, engine.queries.profiles({ at })));

  route(app, "exportAudience", (call) => {
    const audience = call.params.name;
    requireAudience(engine, audience);
    return send(call.reply, engine.queries.profiles({ audience, at: call.query.at }));
  });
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
    // A small audience can have many empty pages. A blank line keeps proxies from timing out, and the write
    // fails if the reader has gone.
    yield lines || "\n";
  }
  yield lineOf(trailer);
}

function lineOf(content: object): string {
  return `${JSON.stringify(content)}\n`;
}
