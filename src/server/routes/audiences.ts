import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import type { Engine } from "../../engine/engine.ts";
import { route } from "../http/route.ts";
import { requireAudience } from "./not-found.ts";

/** Each audience's size, members and history. */
export function audienceRoutes(app: FastifyInstance, engine: Engine): void {
  route(app, "listAudiences", async () => {
    // In the other order, a build that ended in between would make unfinished sizes look final.
    const isBuilding = await engine.lists.isBuilding();
    return { audiences: await engine.lists.sizes(), isBuilding };
  });

  route(app, "listMembers", async (call) => {
    requireAudience(engine, call.params.name);
    const { items, next } = await engine.lists.members(call.params.name, call.query);
    return { members: items, next: encodeCursor(next) };
  });

  route(app, "getSizeHistory", async (call) => {
    requireAudience(engine, call.params.name);
    return { sizes: await engine.sizeHistory(call.params.name, call.query.span) };
  });

  route(app, "listLatestChanges", async (call) => {
    requireAudience(engine, call.params.name);
    return { changes: await engine.feed.latestOf(call.params.name, call.query.limit) };
  });
}
