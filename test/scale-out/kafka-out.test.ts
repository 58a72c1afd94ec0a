import zlib from "node:zlib";
import { murmur2 } from "@platformatic/kafka";
import { expect, test } from "vitest";
import {
  BROKER,
  caughtUp,
  consuming,
  endOffsets,
  kafkaStatus,
  newTopic,
  PATIENTLY,
  readTopic,
  startProxy,
} from "../support/kafka.ts";
import { startServer } from "../support/server.ts";
import { newSharedStore } from "../support/test-store.ts";

const publishing = (events: string, more = {}) => ({ brokers: [BROKER], publish: { events }, ...more });
const tracks = (count: number, properties = {}) =>
  Array.from({ length: count }, (_, index) => ({
    type: "track",
    event: "Paid",
    userId: `u${index % 20}`,
    messageId: `m${index}`,
    properties,
  }));
const publishedIds = async (topic: string) =>
  new Set((await readTopic(topic)).map(({ value }) => value.messageId));
const holds = (topic: string, count: number) =>
  expect.poll(async () => (await publishedIds(topic)).size, { ...PATIENTLY, interval: 500 }).toBe(count);

test("events are keyed by profile id, and another installation reads them as the same events", async () => {
  const topic = await newTopic({ partitions: 7 });
  const first = await startServer({ config: { kafka: publishing(topic) } });
  await first.send(
    { type: "identify", userId: "u0", anonymousId: "a", traits: { email: "a@example.com" } },
    { type: "page", anonymousId: "a", name: "Home", timestamp: "2024-01-01" },
    ...tracks(20, { total: 1.5 }),
  );
  await holds(topic, 22);
  for (const { key, value, partition } of await readTopic(topic)) {
    const { id } = await first.profile(`user_id:${value.userId ?? "u0"}`);
    expect([key, value.profileId, partition]).toEqual([id, id, (murmur2(id) & 0x7fffffff) % 7]);
  }

  const second = await startServer({ config: { kafka: consuming(topic) } });
  await caughtUp(second);
  const eventsAt = async (server) =>
    (await server.events("user_id:u0")).sort((a, b) => a.id.localeCompare(b.id));
  expect(await eventsAt(first)).toHaveLength(3);
  expect(await eventsAt(second)).toEqual(await eventsAt(first));
});

test.each(["gzip", "snappy", "lz4", "zstd"])("compression: %s", async (compression) => {
  const topic = await newTopic({ settings: { "max.message.bytes": "50000" } });
  const starting = startServer({ config: { kafka: publishing(topic, { compression }) } });
  if (compression === "zstd" && !("zstdCompressSync" in zlib)) {
    return expect(starting).rejects.toThrow(/kafka.compression: Node .* has no zstd/);
  }
  // Uncompressed, each is over the topic's limit.
  await (await starting).send(...tracks(20, { note: "text ".repeat(20_000) }));
  const reader = await startServer({ config: { kafka: consuming(topic) } });
  await expect.poll(async () => (await reader.json("/status")).events.stored, PATIENTLY).toBe(20);
});

test("sends shrink to a topic's limit, and a record that cannot fit is named", async () => {
  const topic = await newTopic({ settings: { "max.message.bytes": "50000" } });
  const server = await startServer({ config: { kafka: publishing(topic) } });
  await server.send(...tracks(300, { note: "text ".repeat(1000) }));
  await holds(topic, 300);
  await server.send(...tracks(1, { note: "text ".repeat(20_000) }));
  await expect.poll(async () => (await kafkaStatus(server)).error, PATIENTLY).toContain("max.message.bytes");
});

test.each(["embedded", "cassandra"])("every event is published despite a kill -9, on %s", async (type) => {
  const topic = await newTopic({ partitions: 4 });
  const store = type === "embedded" ? { type } : newSharedStore(type);
  // The backlog builds up while the topic is out of reach.
  const proxy = await startProxy(9092);
  proxy.set("cut");
  const first = await startServer({
    config: { store, kafka: publishing(topic, { brokers: [proxy.address] }) },
  });
  await first.send(...tracks(10_000));
  proxy.set("open");
  await expect
    .poll(async () => Math.max(...(await endOffsets(topic))), { ...PATIENTLY, interval: 20 })
    .toBeGreaterThan(0);
  await first.stop("SIGKILL");

  await startServer({ cwd: first.cwd });
  await holds(topic, 10_000);
});
