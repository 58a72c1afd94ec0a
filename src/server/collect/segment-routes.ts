import type { FastifyInstance } from "fastify";
import { type Arrival, EVENT_TYPES } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Engine } from "../../engine/engine.ts";
import { type SegmentDelivery, segmentSingle } from "../../protocols/segment.ts";
import { pixelMessage } from "../../protocols/segment-pixel.ts";
import { keyOutsideBody, sourceOf } from "../http/write-keys.ts";
import { bulkReader, withWriteKey } from "./body-readers.ts";
import { type Collector, refuseIfSingleAndBad } from "./collector.ts";
import { PIXEL_ROUTE, queryTextOf, sendPixel } from "./pixel.ts";

/** Segment's and RudderStack's tracking API, and what their browser and mobile SDKs fetch before they send. */
export function segmentRoutes(app: FastifyInstance, collector: Collector, engine: Engine): void {
  for (const type of EVENT_TYPES) {
    const read = (message: Json, delivery: SegmentDelivery): Arrival[] => [
      segmentSingle(message, type, delivery),
    ];
    for (const path of [`/v1/${type}`, `/v1/${type.charAt(0)}`]) {
      app.post(path, async (request) => {
        const reader = withWriteKey(engine.config, keyOutsideBody(request), read);
        refuseIfSingleAndBad(await collector.collect(request, reader));
        return { success: true };
      });
    }
    app.get(`/v1/pixel/${type}`, PIXEL_ROUTE, async (request, reply) => {
      const reader = withWriteKey(engine.config, keyOutsideBody(request), read, pixelMessage);
      refuseIfSingleAndBad(await collector.collect(request, { ...reader, query: queryTextOf(request) }));
      return sendPixel(reply);
    });
  }
  for (const path of ["/v1/batch", "/v1/b", "/v1/import", "/beacon/v1/batch"]) {
    app.post(path, async (request) => {
      const reader = bulkReader(engine.config, { protocol: "segment", key: keyOutsideBody(request) });
      const { accepted, rejected } = await collector.collect(request, reader);
      return { success: true, accepted, rejected };
    });
  }

  app.get<{ Params: { key: string } }>("/v1/projects/:key/settings", async ({ params, headers }, reply) => {
    sourceOf(engine.config, params.key);
    // Behind a proxy that ends TLS, the connection itself is plain.
    const isSecure = /^https/.test(String(headers["x-forwarded-proto"] ?? headers.origin));
    const apiHost = `${headers.host}/v1`;
    reply.header("cache-control", "no-store");
    return {
      integrations: { "Segment.io": { apiKey: params.key, apiHost, protocol: isSecure ? "https" : "http" } },
      metrics: { sampleRate: 0 },
    };
  });

  const updatedAt = isoTime(engine.clock());
  app.get("/sourceConfig", async (request) => {
    const writeKey = keyOutsideBody(request) ?? "";
    const id = sourceOf(engine.config, writeKey);
    // RudderStack's Kotlin SDK cannot read an answer that lacks any of these three.
    const required = { writeKey, workspaceId: "backstitch", updatedAt };
    return { source: { id, name: id, enabled: true, config: {}, destinations: [], ...required } };
  });
}
