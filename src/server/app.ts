import Fastify, { type FastifyInstance } from "fastify";
import type { Answers } from "../api/answers.ts";
import { quote } from "../core/errors.ts";
import { isoTime } from "../core/timestamp.ts";
import type { Engine } from "../engine/engine.ts";
import { allowAnyOrigin, Collector } from "./collect/collector.ts";
import { decideRoute } from "./collect/decide-routes.ts";
import { publicRoutes } from "./collect/public-routes.ts";
import { segmentRoutes } from "./collect/segment-routes.ts";
import { snowplowRoutes } from "./collect/snowplow-routes.ts";
import { PreparerPool } from "./collect/threads/preparer-pool.ts";
import { Admission } from "./http/admission.ts";
import { callersBy, requireKey } from "./http/authorization.ts";
import { NotFound, sendFailure } from "./http/failures.ts";
import { refuseUnknownInputs } from "./http/inputs.ts";
import { route } from "./http/route.ts";
import { Activity } from "./monitoring/activity.ts";
import type { Report } from "./monitoring/fault-log.ts";
import { measure } from "./monitoring/metrics.ts";
import { Refusals } from "./monitoring/refusals.ts";
import { ROLES, type Role } from "./roles.ts";
import { actionRoutes } from "./routes/actions.ts";
import { audienceRoutes } from "./routes/audiences.ts";
import { backupRoutes } from "./routes/backups.ts";
import { changeRoutes } from "./routes/changes.ts";
import { configRoute } from "./routes/config.ts";
import { consoleRoutes } from "./routes/console.ts";
import { correctionRoutes } from "./routes/corrections.ts";
import { entityRoutes } from "./routes/entities.ts";
import { eventRoutes } from "./routes/events.ts";
import { identityRoutes } from "./routes/identity.ts";
import { importRoutes } from "./routes/imports.ts";
import { activityRoute, healthRoute, statusRoutes } from "./routes/monitoring.ts";
import { openApiRoute } from "./routes/openapi.ts";
import { profileApiRoutes } from "./routes/profile-api/routes.ts";
import { profileRoutes } from "./routes/profiles.ts";
import { queryRoutes } from "./routes/queries.ts";
import { syncRoutes } from "./routes/syncs.ts";
import { VERSION } from "./version.ts";

const REQUEST_TIMEOUT_MS = 30_000;
/** A pixel carries its whole event in the URL. */
const MAX_HEADER_BYTES = 64 * 2 ** 10;
/** A `type:value` of 256 four-byte characters, percent-encoded. */
const MAX_PARAMETER_CHARACTERS = 4096;

export interface AppOptions {
  roles: Role[];
  keyDigest: string;
  report: Report;
  /** What the connectors add to the status. */
  status(): Promise<Pick<Answers["Status"], "kafka">>;
  reload(): Promise<void>;
  isDemo: boolean;
}

export function createApp(
  engine: Engine,
  { roles, keyDigest, report, status, reload, isDemo }: AppOptions,
): FastifyInstance {
  const app = Fastify({
    requestTimeout: REQUEST_TIMEOUT_MS,
    // Node applies the longer of `headersTimeout` and `requestTimeout` to the whole request, so both are set.
    http: {
      maxHeaderSize: MAX_HEADER_BYTES,
      headersTimeout: REQUEST_TIMEOUT_MS,
      connectionsCheckingInterval: 5000,
    },
    routerOptions: {
      ignoreTrailingSlash: true,
      ignoreDuplicateSlashes: true,
      maxParamLength: MAX_PARAMETER_CHARACTERS,
    },
    // Requests that arrive on open connections during shutdown are served, and their connections closed.
    return503OnClosing: false,
    frameworkErrors: (error, _, reply) => sendFailure(reply, error, report),
  });
  // SDKs send JSON under any content type, so Fastify's body parsing is turned off and the routes read bodies
  // themselves.
  for (const method of ["POST", "DELETE"])
    app.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  app.setErrorHandler((error, _, reply) => sendFailure(reply, error, report));
  const refusals = new Refusals(engine.clock);
  app.setNotFoundHandler(({ method, url }) => {
    if (method === "POST" && !url.startsWith("/api/")) refusals.note("unknown_path");
    const hint =
      roles.length < ROLES.length
        ? `This server runs only as ${roles.join(" and ")}.`
        : "GET /openapi.json lists what there is.";
    throw new NotFound(`There is no ${method} ${quote(url.split("?")[0])}. ${hint}`);
  });

  const admission = new Admission();
  const about = { version: VERSION, startedAt: isoTime(engine.clock()), roles };
  const fullStatus = async (): Promise<Answers["Status"]> => {
    engine.checkReady();
    const [connectors, own] = [await status(), await engine.status()];
    return {
      ...about,
      ...own,
      overloads: admission.refused,
      snowplowRefusals: refusals.countOf("snowplow_closed"),
      refusals: roles.includes("collector") ? refusals.list() : undefined,
      ...connectors,
    };
  };
  const scrape = measure(app, fullStatus);
  const callerOf = callersBy(keyDigest, engine);
  if (roles.includes("api"))
    app.register(
      async (spaces) => {
        refuseUnknownInputs(spaces, admission);
        profileApiRoutes(spaces, engine, callerOf);
      },
      { prefix: "/v1/spaces" },
    );
  const activity = new Activity(app, engine);
  const threads = new PreparerPool(report);
  app.addHook("onClose", async () => threads.stop());
  const collector = new Collector(engine, admission, threads);
  if (roles.includes("collector")) {
    app.register(async (tracking) => {
      allowAnyOrigin(tracking);
      activity.watch(tracking);
      refusals.watch(tracking);
      segmentRoutes(tracking, collector, engine);
      publicRoutes(tracking, engine, collector, admission);
      snowplowRoutes(tracking, collector, engine, report);
    });
  }
  app.register(
    async (api) => {
      requireKey(api, callerOf);
      refuseUnknownInputs(api, admission);
      if (roles.includes("api")) {
        profileRoutes(api, engine);
        entityRoutes(api, engine);
        eventRoutes(api, engine);
        identityRoutes(api, engine);
        correctionRoutes(api, engine);
        audienceRoutes(api, engine);
        changeRoutes(api, engine);
        actionRoutes(api, engine);
        syncRoutes(api, engine, report);
        decideRoute(api, engine, collector);
        configRoute(api, engine, isDemo);
        queryRoutes(api, engine, report);
        activityRoute(api, engine, activity);
        importRoutes(api, engine, admission, collector);
        backupRoutes(api, engine, admission, report);
      }
      route(api, "reload", () => reload().then(() => ({ success: true })));
      statusRoutes(api, fullStatus, scrape);
    },
    { prefix: "/api" },
  );
  healthRoute(app, engine);
  openApiRoute(app);
  if (roles.includes("api")) app.register(async (pages) => consoleRoutes(pages, isDemo));
  else app.get("/", async () => "Backstitch is running. Its console is on the servers with the api role.\n");
  return app;
}
