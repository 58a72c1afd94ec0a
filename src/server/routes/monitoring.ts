import type { FastifyInstance } from "fastify";
import type { Answers } from "../../api/answers.ts";
import type { Engine } from "../../engine/engine.ts";
import { route } from "../http/route.ts";
import type { Activity } from "../monitoring/activity.ts";
import type { Scrape } from "../monitoring/metrics.ts";

/** The status and the metrics, which a server has whatever its roles. */
export function statusRoutes(
  app: FastifyInstance,
  status: () => Promise<Answers["Status"]>,
  scrape: Scrape,
): void {
  route(app, "getStatus", status);
  route(app, "getMetrics", async ({ reply }) => {
    const { contentType, text } = await scrape();
    return reply.type(contentType).send(text);
  });
}

export function activityRoute(app: FastifyInstance, engine: Engine, activity: Activity): void {
  let hasHadEvents = false;
  route(app, "getActivity", async () => {
    hasHadEvents ||= await engine.hasEvents();
    return { hasEvents: hasHadEvents, steps: activity.steps };
  });
}

export function healthRoute(app: FastifyInstance, engine: Engine): void {
  route(app, "getHealth", () => {
    engine.checkReady();
    return { status: "ok" };
  });
}
