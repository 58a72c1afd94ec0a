import { readFileSync } from "node:fs";
import Fastify from "fastify";
import { expect, test } from "vitest";
import { StoreUnavailable } from "../../src/core/store.ts";
import { measure } from "../../src/server/monitoring/metrics.ts";
import { page } from "../support/messages.ts";
import { startServer } from "../support/server.ts";

/** By name and labels. */
function samplesIn(text: string) {
  const lines = [...text.matchAll(/^([^#\n].*) (\S+)$/gm)];
  return Object.fromEntries(lines.map(([, name, value]) => [name.replace("backstitch_", ""), Number(value)]));
}

function appWith(status: () => Promise<object>) {
  const scrape = measure(Fastify(), status);
  return async () => (await scrape()).text;
}

test("a server counts its events and requests, and names nobody", async () => {
  const server = await startServer({ config: { exclude: 'ids.user_id == "robot"' } });
  await server.send(page("someone"), page({ userId: "someone", anonymousId: "null" }), page("robot"));
  await server.post("/v1/track", { userId: "someone" });
  await server.profile("user_id:someone");
  await server.api("/no/such/path/someone");
  await server.settled();

  const response = await server.api("/metrics");
  const text = await response.text();
  expect(response.headers.get("content-type")).toMatch(/^text\/plain; version=0\.0\.4/);
  expect(samplesIn(text)).toMatchObject({
    ...{ store_up: 1, overloads_total: 0, restoring: 0, backlog: expect.any(Number) },
    'events_total{outcome="stored"}': 2,
    'events_total{outcome="excluded"}': 1,
    'events_total{outcome="rejected"}': 1,
    'junk_identifiers_total{type="anonymous_id"}': 1,
    'deliveries{state="failed"}': 0,
    'http_request_duration_seconds_count{method="POST",route="/v1/track",status="400"}': 1,
    'http_request_duration_seconds_count{method="GET",route="/api/profiles/:ref",status="200"}': 1,
    'http_request_duration_seconds_count{method="GET",route="unknown",status="404"}': 1,
    process_resident_memory_bytes: expect.any(Number),
  });
  expect(text).not.toContain("someone");
  expect(samplesIn(await (await server.api("/metrics")).text())['events_total{outcome="stored"}']).toBe(2);
  expect((await fetch(`${server.url}/api/metrics`)).status).toBe(401);
});

test("a shared store and Kafka add theirs, and the manual lists every one", async () => {
  const text = await appWith(async () => ({
    ...{ backlog: 3, backlogSeconds: 9, events: {}, junk: {}, deliveries: {}, rollupSteps: 0, overloads: 0 },
    snowplowRefusals: 0,
    cluster: { servers: 3, workers: 2, shardsHeld: 8 },
    store: { requests: 1, rowsRead: 2, bytesRead: 3, rowsWritten: 4, bytesWritten: 5 },
    kafka: { lag: 7, topics: { enriched: 7 } },
  }))();
  expect(samplesIn(text)).toMatchObject({
    ...{ backlog: 3, servers: 3, workers: 2, shards_held: 8, store_requests_total: 1, kafka_up: 1 },
    'store_rows_total{direction="read"}': 2,
    'store_bytes_total{direction="written"}': 5,
    backlog_seconds: 9,
    'kafka_lag{topic="enriched"}': 7,
  });
  const manual = readFileSync(new URL("../../docs/metrics.md", import.meta.url), "utf8");
  const served = [...text.matchAll(/^# TYPE backstitch_(\w+) (\w+)$/gm)];
  const listed = [...manual.matchAll(/^\| `backstitch_(\w+)` \| (\w+)/gm)];
  const namesOf = (matches) => matches.map(([, name, type]) => `${name} ${type}`).sort();
  expect(namesOf(listed)).toEqual(namesOf(served));
});

test("with the store down it still answers, says so, and gives no stale figure", async () => {
  let isDown = false;
  const scrape = appWith(async () => {
    if (isDown) throw new StoreUnavailable("down");
    return { backlog: 3 };
  });
  expect(samplesIn(await scrape())).toMatchObject({ store_up: 1, backlog: 3 });
  isDown = true;
  const samples = samplesIn(await scrape());
  expect(samples).toMatchObject({ store_up: 0, process_cpu_seconds_total: expect.any(Number) });
  expect(samples).not.toHaveProperty("backlog");
});
