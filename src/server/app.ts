import Fastify, { type FastifyInstance } from "fastify";
import { quote } from "../core/errors.ts";
import type { Engine } from "../engine/engine.ts";
import { Admission } from "./admission.ts";
import { apiRoutes } from "./api-routes.ts";
import { allowAnyOrigin, Collector } from "./collector.ts";
import { NotFound, sendFailure } from "./failures.ts";
import { OPENAPI } from "./openapi.ts";
import { segmentRoutes } from "./segment-routes.ts";
import { snowplowRoutes } from "./snowplow-routes.ts";

const REQUEST_TIMEOUT_MS = 30_000;
/** A pixel carries its whole event in the URL. */
const MAX_HEADER_BYTES = 64 * 2 ** 10;
/** A `type:value` of 256 four-byte characters, percent-encoded. */
const MAX_PARAMETER_CHARACTERS = 4096;

export function createApp(
  engine: Engine,
  secretKey: string,
  report: (error: unknown) => void,
): FastifyInstance {
  const app = Fastify({
    requestTimeout: REQUEST_TIMEOUT_MS,
    // Node lets the longer of the two timeouts stand for the whole request.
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
  // SDKs label their JSON as anything, so Fastify is kept from looking at bodies.
  app.addHttpMethod("POST", { hasBody: false, overrideExisting: true });
  app.setErrorHandler((error, _, reply) => sendFailure(reply, error, report));
  app.setNotFoundHandler(({ method, url }) => {
    throw new NotFound(
      `There is no ${method} ${quote(url.split("?")[0])}. GET /openapi.json lists what there is.`,
    );
  });

  const admission = new Admission();
  app.register(async (tracking) => {
    const collector = new Collector(engine, admission);
    allowAnyOrigin(tracking);
    segmentRoutes(tracking, collector, engine.config);
    snowplowRoutes(tracking, collector);
  });
  app.register(async (api) => apiRoutes(api, engine, admission, secretKey), { prefix: "/api" });
  app.get("/health", async () => ({ status: "ok" }));
  app.get("/openapi.json", async () => OPENAPI);
  app.get("/", async () => "Backstitch is running. Its HTTP API is described at /openapi.json.\n");
  return app;
}
