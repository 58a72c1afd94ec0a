import type { FastifyInstance } from "fastify";
import { quote } from "../../core/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { SPANS, type Span } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { NotFound } from "../http/failures.ts";
import { takes } from "../http/inputs.ts";
import { encodeCursor, PAGE_PARAMETERS, readLimit, readPage, type WithQuery } from "../http/query.ts";
import { requireAudience } from "./profiles.ts";

interface ByName extends WithQuery {
  Params: { name: string };
}

/** Audiences, firings and webhook deliveries, under `/api`. */
export function actingRoutes(app: FastifyInstance, engine: Engine): void {
  const { lists, feed, firings, deliveries } = engine;
  app.get("/audiences", async () => ({ audiences: await lists.sizes() }));

  app.get<ByName>(
    "/audiences/:name/members",
    takes({ query: PAGE_PARAMETERS }),
    async ({ params: { name }, query }) => {
      requireAudience(engine, name);
      const { items, next } = await lists.members(name, readPage(query));
      return { members: items, next: encodeCursor(next) };
    },
  );

  app.get<ByName>(
    "/audiences/:name/history",
    takes({ query: ["span"] }),
    async ({ params: { name }, query }) => {
      requireAudience(engine, name);
      const { span = "24h" } = query;
      if (!Object.hasOwn(SPANS, span))
        throw new BadRequest(`span is ${Object.keys(SPANS).join(" or ")}, not ${quote(span)}.`);
      return { sizes: await engine.sizeHistory(name, span as Span) };
    },
  );

  app.get<ByName>(
    "/audiences/:name/changes",
    takes({ query: ["limit"] }),
    async ({ params: { name }, query }) => {
      requireAudience(engine, name);
      return { changes: await feed.latestOf(name, readLimit(query.limit)) };
    },
  );

  app.get<WithQuery>("/firings", takes({ query: PAGE_PARAMETERS }), async ({ query }) => {
    const { items, next } = await firings.list(readPage(query));
    return { firings: items, next: encodeCursor(next) };
  });

  app.get<WithQuery>("/deliveries", takes({ query: PAGE_PARAMETERS }), async ({ query }) => {
    const { items, next } = await deliveries.failures(readPage(query));
    return { deliveries: items, next: encodeCursor(next) };
  });

  app.post<{ Params: { id: string } }>("/deliveries/:id/retry", async ({ params: { id } }, reply) => {
    if (!(await deliveries.retry(id)))
      throw new NotFound(`No delivery ${quote(id)} is waiting. It may have succeeded.`);
    return reply.code(202).send({ success: true });
  });
}
