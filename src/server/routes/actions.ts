import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import { quote } from "../../core/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { NotFound } from "../http/failures.ts";
import { route } from "../http/route.ts";

/** The firings of actions, and their webhook deliveries. */
export function actionRoutes(app: FastifyInstance, { firings, deliveries }: Engine): void {
  route(app, "listFirings", async ({ query }) => {
    const { items, next } = await firings.list(query);
    return { firings: items, next: encodeCursor(next) };
  });

  route(app, "listDeliveries", async ({ query }) => {
    const { items, next } = await deliveries.failures(query);
    return { deliveries: items, next: encodeCursor(next) };
  });

  route(app, "retryDelivery", async ({ params: { id } }) => {
    if (!(await deliveries.retry(id)))
      throw new NotFound(`No delivery ${quote(id)} is waiting. It may have succeeded.`);
    return { success: true };
  });
}
