import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import type { Engine } from "../../engine/engine.ts";
import { route } from "../http/route.ts";

/** The latest events of all profiles, and the latest rejected events. */
export function eventRoutes(app: FastifyInstance, engine: Engine): void {
  route(app, "listLatestEvents", ({ query: { limit, cursor, containing } }) =>
    engine.latestEvents({ limit, after: cursor, containing }),
  );

  route(app, "listRejected", async ({ query }) => {
    const { items, next } = await engine.rejected.list(query);
    return { rejected: items, next: encodeCursor(next) };
  });
}
