import type { FastifyInstance } from "fastify";
import { UUID } from "../../core/identity/identifier.ts";
import type { Engine } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { takes } from "../http/inputs.ts";
import { PAGE_PARAMETERS, readLimit, type WithQuery } from "../http/query.ts";
import type { Activity } from "../monitoring/activity.ts";

const MAX_KEYS = 100;

/** Looking around the store, under `/api`. */
export function insightRoutes(app: FastifyInstance, engine: Engine, activity: Activity): void {
  let hasHadEvents = false;
  app.get("/activity", async () => {
    hasHadEvents ||= await engine.hasEvents();
    return { hasEvents: hasHadEvents, steps: activity.steps };
  });

  app.get<WithQuery>("/events", takes({ query: [...PAGE_PARAMETERS, "containing"] }), ({ query }) => {
    const { limit, cursor = "", containing = "" } = query;
    if (!/^([\da-z]{11}|[\da-z]{19})?$/.test(cursor))
      throw new BadRequest("cursor is not one that this list has given.");
    return engine.latestEvents({ limit: readLimit(limit), after: cursor, containing });
  });

  app.get<WithQuery>("/search", takes({ query: ["value"] }), async ({ query }) => {
    const { value = "" } = query;
    engine.checkReady();
    return { profiles: await engine.search(value) };
  });

  app.get<WithQuery>("/identifiers", takes({ query: ["keys"] }), async ({ query }) => {
    const keys = query.keys?.toLowerCase().split(",").filter(Boolean) ?? [];
    if (keys.length > MAX_KEYS || !keys.every((key) => UUID.test(key)))
      throw new BadRequest(`keys is up to ${MAX_KEYS} profile ids or keys, with commas between.`);
    const names = await engine.namesOf(keys);
    return { identifiers: Object.fromEntries(keys.map((key, index) => [key, names[index] ?? null])) };
  });

  app.get("/identity", (_, reply) => engine.identityHealth(whenAbandoned(reply)));
  app.get("/identity/coverage", (_, reply) => engine.accountCoverage(whenAbandoned(reply)));
}
