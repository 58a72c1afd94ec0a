import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import { ConfigProblem } from "../../core/config/problem.ts";
import { withSyncDraft } from "../../core/config/sync-drafts.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Engine, PlannedChange } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { sendLines } from "../http/json-lines.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";
import { entityTypeNamed, named } from "./not-found.ts";

export function syncRoutes(app: FastifyInstance, engine: Engine, report: Report): void {
  const { syncs } = engine;

  route(app, "listSyncs", async () => ({ syncs: await syncs.list() }));

  route(app, "listRefusedRecords", async (call) => {
    const { items, next } = await syncs.refused(
      named("sync", engine.config.syncs, call.params.name),
      call.query,
    );
    return { refused: items, next: encodeCursor(next) };
  });

  route(app, "retrySync", async ({ params: { name } }) => {
    await syncs.retry(named("sync", engine.config.syncs, name));
    return { success: true };
  });

  route(app, "previewSync", ({ params: { name }, body: { draft }, reply }) => {
    engine.checkReady();
    try {
      const { config, sync } = draft
        ? withSyncDraft(engine.config, name, draft as JsonObject)
        : { config: engine.config, sync: named("sync", engine.config.syncs, name) };
      if (sync.entityType !== undefined) entityTypeNamed(engine, sync.entityType);
      return sendLines(reply, linesOf(engine.previewSync(config, sync), sync.batch), report);
    } catch (error) {
      throw error instanceof ConfigProblem
        ? new BadRequest(`${error.path.join(".")}: ${error.message}`)
        : error;
    }
  });
}

/** The last line says that the list is whole. A blank line keeps proxies from timing out. */
async function* linesOf(pages: AsyncIterable<PlannedChange[]>, batch: number): AsyncGenerator<string> {
  for await (const page of pages) yield `${page.map((each) => JSON.stringify(each)).join("\n")}\n`;
  yield `${JSON.stringify({ batch })}\n`;
}
