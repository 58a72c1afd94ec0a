import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Config } from "../core/config/config.ts";
import { type Arrival, EVENT_TYPES } from "../core/event.ts";
import { field, type Json } from "../core/json.ts";
import type { Receipt } from "../engine/ingest.ts";
import { type SegmentDelivery, segmentBatch, segmentSingle } from "../protocols/segment.ts";
import { type Collector, parseBody, refuseIfSingleAndBad } from "./collector.ts";
import { Unauthorized } from "./failures.ts";

/** The source of every event when no write keys are configured. */
const DEFAULT_SOURCE = "default";

/** Segment's and RudderStack's tracking API, and what their browser SDKs fetch before they send. */
export function segmentRoutes(app: FastifyInstance, collector: Collector, { sources }: Config): void {
  const sourceOf = (key: unknown): string => {
    if (!sources) return DEFAULT_SOURCE;
    const source = typeof key === "string" ? sources.get(key) : undefined;
    if (source !== undefined) return source;
    throw new Unauthorized(
      key ? "The write key is not one of the server's write_keys." : "The request has no write key.",
    );
  };

  const collect = (
    request: FastifyRequest,
    read: (body: Json, delivery: SegmentDelivery) => Arrival[],
  ): Promise<Receipt> => {
    const key = keyOutsideBody(request);
    let source = key === undefined && sources ? undefined : sourceOf(key);
    return collector.collect(request, {
      isTrusted: () => source !== undefined,
      arrivals(text, receivedAt) {
        const body = parseBody(text);
        source ??= sourceOf(field(body, "writeKey"));
        return read(body, { receivedAt, source });
      },
    });
  };

  for (const type of EVENT_TYPES) {
    for (const path of [`/v1/${type}`, `/v1/${type.charAt(0)}`]) {
      app.post(path, async (request) => {
        refuseIfSingleAndBad(
          await collect(request, (body, delivery) => [segmentSingle(body, type, delivery)]),
        );
        return { success: true };
      });
    }
  }
  for (const path of ["/v1/batch", "/v1/b", "/v1/import", "/beacon/v1/batch"]) {
    app.post(path, async (request) => ({ success: true, ...(await collect(request, segmentBatch)) }));
  }

  app.get<{ Params: { key: string } }>("/v1/projects/:key/settings", async ({ params, headers }, reply) => {
    sourceOf(params.key);
    // Behind a proxy that ends TLS, the connection itself is plain.
    const isSecure = /^https/.test(String(headers["x-forwarded-proto"] ?? headers.origin));
    const apiHost = `${headers.host}/v1`;
    reply.header("cache-control", "no-store");
    return {
      integrations: { "Segment.io": { apiKey: params.key, apiHost, protocol: isSecure ? "https" : "http" } },
      metrics: { sampleRate: 0 },
    };
  });

  app.get("/sourceConfig", async (request) => {
    const id = sourceOf(keyOutsideBody(request));
    return { source: { id, name: id, enabled: true, config: {}, destinations: [] } };
  });
}

function keyOutsideBody({ headers, query }: FastifyRequest): string | undefined {
  const [, credentials = ""] = /^Basic +(\S+)/i.exec(headers.authorization ?? "") ?? [];
  const [userName] = Buffer.from(credentials, "base64").toString().split(":");
  return userName || (query as { writeKey?: string }).writeKey;
}
