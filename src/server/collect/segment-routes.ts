import type { FastifyInstance } from "fastify";
import { type Arrival, EVENT_TYPES } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Engine } from "../../engine/engine.ts";
import { type SegmentDelivery, segmentSingle } from "../../protocols/segment.ts";
import { pixelMessage } from "../../protocols/segment-pixel.ts";
import { route } from "../http/route.ts";
import { keyOutsideBody, sourceOf } from "../http/write-keys.ts";
import { bulkReader, withWriteKey } from "./body-readers.ts";
import { type Collector, refuseIfSingleAndBad } from "./collector.ts";
import { pixelRoute, queryTextOf } from "./pixel.ts";

/** Segment's and RudderStack's tracking API, and what their browser and mobile SDKs fetch before they send. */
export function segmentRoutes(app: FastifyInstance, collector: Collector, engine: Engine): void {
  for (const type of EVENT_TYPES) {
    const read = (message: Json, delivery: SegmentDelivery): Arrival[] => [
      segmentSingle(message, type, delivery),
    ];
    route(app, type, async ({ request }) => {
      const reader = withWriteKey(engine.config, keyOutsideBody(request), read);
      refuseIfSingleAndBad(await collector.collect(request, reader));
      return { success: true };
    });
    pixelRoute(app, `${type}Pixel`, async ({ request }) => {
      const reader = withWriteKey(engine.config, keyOutsideBody(request), read, pixelMessage);
      refuseIfSingleAndBad(await collector.collect(request, { ...reader, query: queryTextOf(request) }));
    });
  }
  route(app, "batch", async ({ request }) => {
    const reader = bulkReader(engine.config, { protocol: "segment", key: keyOutsideBody(request) });
    const { accepted, rejected } = await collector.collect(request, reader);
    return { success: true, accepted, rejected };
  });

  route(app, "getSegmentSettings", ({ params, request: { headers }, reply }) => {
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
  route(app, "getSourceConfig", ({ request }) => {
    const writeKey = keyOutsideBody(request) ?? "";
    const id = sourceOf(engine.config, writeKey);
    // RudderStack's Kotlin SDK cannot read an answer that lacks any of these three.
    const required = { writeKey, workspaceId: "backstitch", updatedAt };
    return { source: { id, name: id, enabled: true, config: {}, destinations: [], ...required } };
  });
}
