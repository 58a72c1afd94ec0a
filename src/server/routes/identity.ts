import type { FastifyInstance } from "fastify";
import type { Engine } from "../../engine/engine.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { route } from "../http/route.ts";

/** The identifiers behind keys, and reports on how well identifiers are stitched. */
export function identityRoutes(app: FastifyInstance, engine: Engine): void {
  route(app, "listIdentifiers", async ({ query: { keys } }) => {
    const names = await engine.namesOf(keys);
    return { identifiers: Object.fromEntries(keys.map((key, index) => [key, names[index] ?? null])) };
  });

  route(app, "getIdentityHealth", ({ reply }) => engine.identityHealth(whenAbandoned(reply)));
  route(app, "getCoverage", ({ reply }) => engine.accountCoverage(whenAbandoned(reply)));
}
