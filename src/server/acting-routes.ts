import type { FastifyInstance } from "fastify";
import { quote } from "../core/errors.ts";
import type { Engine } from "../engine/engine.ts";
import { requireAudience } from "./api-routes.ts";
import { NotFound } from "./failures.ts";
import { encodeCursor, readPage } from "./query.ts";

/** Member lists and webhook deliveries, under `/api`. */
export function actingRoutes(app: FastifyInstance, engine: Engine): void {
  const { lists, deliveries } = engine;
  app.get("/audiences", async () => ({ audiences: await lists.sizes() }));

  app.get<{ Params: { name: string } }>("/audiences/:name/members", async ({ params: { name }, query }) => {
    requireAudience(engine, name);
    const { items, next } = await lists.members(name, readPage(query));
    return { members: items, next: encodeCursor(next) };
  });

  app.get("/deliveries", async ({ query }) => {
    const { items, next } = await deliveries.failures(readPage(query));
    return { deliveries: items, next: encodeCursor(next) };
  });

  app.post<{ Params: { id: string } }>("/deliveries/:id/retry", async ({ params: { id } }, reply) => {
    if (!(await deliveries.retry(id)))
      throw new NotFound(`No delivery ${quote(id)} is waiting. It may have succeeded.`);
    return reply.code(202).send({ success: true });
  });
}
