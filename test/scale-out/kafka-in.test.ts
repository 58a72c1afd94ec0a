import zlib from "node:zlib";
import { expect, test } from "vitest";
import { ENRICHED_COLUMNS } from "../../src/protocols/snowplow-columns.ts";
import {
  BROKER_CA,
  caughtUp,
  committedCount,
  consuming,
  endOffsets,
  kafkaStatus,
  memberCount,
  messagesOf,
  newName,
  newTopic,
  PATIENTLY,
  produce,
  SECURE_BROKER,
  startProxy,
  withAdmin,
  withProducer,
} from "../support/kafka.ts";
import { startServer } from "../support/server.ts";
import { newSharedStore } from "../support/test-store.ts";

const hasZstd = "zstdCompressSync" in zlib;

const track = (userId: string, messageId: string, properties = {}) => ({
  type: "track",
  event: "Paid",
  userId,
  messageId,
  properties,
});
const tracks = (userId: string, count: number, from = 0) =>
  Array.from({ length: count }, (_, index) =>
    track(userId, `m${from + index}`, { note: "text ".repeat(40) }),
  );
const countOf = async (server, userId: string) => (await server.profile(`user_id:${userId}`))?.eventCount;
const failsWith = (server, text: string) =>
  expect.poll(async () => (await kafkaStatus(server)).error, PATIENTLY).toContain(text);
const logs = (server, text: string) => expect.poll(() => server.output.stderr, PATIENTLY).toContain(text);

test("each format is read, bad records block nothing, and SIGTERM leaves the group", async () => {
  const [segment, snowplow] = [await newTopic(), await newTopic()];
  const row = { event: "page_view", user_id: "42", collector_tstamp: "2024-01-04 09:12:00.000" };
  const tsv = ENRICHED_COLUMNS.map((column) => row[column] ?? "").join("\t");
  const batch = { batch: [{ type: "track" }, track("42", "b")] };
  await produce(segment, ["{", Buffer.from([0xff]), "", null, track("42", "a"), batch, null]);
  await produce(snowplow, ["a\tb", tsv, tsv, { ...row, event_id: "json" }]);
  const kafka = { ...consuming(), consume: [{ topic: segment }, { topic: snowplow, format: "snowplow" }] };
  const server = await startServer({ config: { kafka } });

  await caughtUp(server);
  expect(await kafkaStatus(server)).toEqual({ lag: 0, topics: { [segment]: 0, [snowplow]: 0 } });
  expect(await server.profile("user_id:42")).toMatchObject({
    eventCount: 4,
    firstSeen: "2024-01-04T09:12:00.000Z",
  });
  const { rejected } = await server.json("/rejected");
  expect(rejected.map(({ reason }) => reason).sort()).toEqual(
    ["needs a name", "131 columns", "is empty", "not JSON", "not UTF-8"].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect((await server.stop()).code).toBe(0);
  expect([await memberCount(kafka.group), await committedCount(kafka.group)]).toEqual([0, 11]);
});

test("batches that the broker compressed are read, and zstd is read or named", async () => {
  const codecs = ["gzip", "snappy", "lz4", "zstd"];
  const topics = await Promise.all(
    codecs.map((codec) => newTopic({ settings: { "compression.type": codec } })),
  );
  const server = await startServer({ config: { kafka: consuming(...topics) } });
  for (const [index, codec] of codecs.entries()) {
    await produce(topics[index], tracks(codec, 600));
    if (codec === "zstd" && !hasZstd) break;
    await caughtUp(server);
    expect(await countOf(server, codec)).toBe(600);
  }
  if (hasZstd) return;
  await failsWith(server, "a batch is compressed with zstd");
  await logs(server, "has no zstd");
  expect((await kafkaStatus(server)).lag).toBe(600);
});

test("aborted transactions are left out", async () => {
  const topic = await newTopic();
  await withProducer({ idempotent: true, transactionalId: newName() }, async (producer) => {
    for (const [index, end] of ["abort", "commit", "abort", "commit", "abort"].entries()) {
      const transaction = await producer.beginTransaction();
      await transaction.send({ messages: messagesOf(topic, [track("42", `${end}-${index}`)]) });
      await transaction[end]();
    }
  });
  const kafka = consuming(topic);
  const server = await startServer({ config: { kafka } });
  await expect.poll(() => committedCount(kafka.group), PATIENTLY).toBe(10);
  expect((await server.events("user_id:42")).map(({ id }) => id).sort()).toEqual(["commit-1", "commit-3"]);
});

test("a topic that is made later is read, and so are partitions that it gains", async () => {
  const name = newName();
  const server = await startServer({ config: { kafka: consuming(name) } });
  await failsWith(server, `the topic ${name} does not exist`);
  await logs(server, `the topic ${name} does not exist`);
  await produce(await newTopic({ name }), tracks("42", 4));
  await caughtUp(server);

  const topics = [{ name, count: 2, assignments: null }];
  await withAdmin((admin) => admin.createPartitions({ topics }));
  await expect.poll(() => endOffsets(name), PATIENTLY).toHaveLength(2);
  await produce(name, tracks("42", 4, 4));
  await caughtUp(server);
  expect([await countOf(server, "42"), (await kafkaStatus(server)).error]).toEqual([8, undefined]);
});

test("an offset that is out of range is logged, and reading goes on from the oldest record", async () => {
  const topic = await newTopic({ partitions: 2 });
  const kafka = consuming(topic);
  await produce(topic, tracks("42", 20));
  await withAdmin(async (admin) => {
    const partitionOffsets = [
      { partition: 0, offset: 2n },
      { partition: 1, offset: 500n },
    ];
    await admin.alterConsumerGroupOffsets({
      groupId: kafka.group,
      topics: [{ name: topic, partitionOffsets }],
    });
    await admin.deleteRecords({ topics: [{ name: topic, partitions: [{ partition: 0, offset: 7n }] }] });
  });
  const server = await startServer({ config: { kafka } });
  await caughtUp(server);
  expect(await countOf(server, "42")).toBe(13);
  await logs(server, `Partition 0 of ${topic} has no offset 2, so it is read from 7`);
});

const secure = (topic: string, sasl: object, tls: unknown = { ca: BROKER_CA }) => ({
  kafka: {
    ...consuming(topic),
    brokers: [SECURE_BROKER],
    tls,
    sasl: { username: "backstitch", password: "engines", ...sasl },
  },
});

test.each(["plain", "scram-sha-512"])("TLS with SASL %s", async (mechanism) => {
  const topic = await newTopic();
  await produce(topic, tracks("42", 3));
  const server = await startServer({ config: secure(topic, { mechanism }) });
  await caughtUp(server);
  expect(await countOf(server, "42")).toBe(3);
});

test.each([
  ["refused the user name or password", "plain", { ca: BROKER_CA }],
  ["refused the user name or password", "scram-sha-512", { ca: BROKER_CA }],
  ["does not offer this SASL mechanism", "scram-sha-256", { ca: BROKER_CA }],
  ["certificate is not trusted", "plain", true],
  ["whether they need tls or sasl", "plain", false],
])("the log and the status say: %s (%s)", async (text, mechanism, tls) => {
  const server = await startServer({ config: secure(newName(), { mechanism, password: "hunter2" }, tls) });
  await failsWith(server, text);
  await logs(server, text);
  const status = JSON.stringify(await kafkaStatus(server));
  const { code, stderr } = await server.stop();
  expect(code).toBe(0);
  expect(status + stderr).not.toContain("hunter2");
});

test("brokers that are down or silent stop neither HTTP nor the status, and are tried again", async () => {
  const [topic, proxy] = [await newTopic(), await startProxy(9092)];
  await produce(topic, tracks("42", 3));
  proxy.set("silent");
  const config = {
    kafka: { ...consuming(topic), brokers: [proxy.address], publish: { events: await newTopic() } },
  };
  const first = await startServer({ config });
  await first.send(track("42", "http"));
  expect(await kafkaStatus(first)).toEqual({ lag: null, error: expect.stringContaining("no answer") });
  expect((await first.stop()).code).toBe(0);

  proxy.set("cut");
  const server = await startServer({ cwd: first.cwd });
  await logs(server, "Check kafka.brokers");
  proxy.set("open");
  await caughtUp(server);
  expect(await countOf(server, "42")).toBe(4);
});

test("nothing is committed while the store is down, and any role shows the lag", async () => {
  const [topic, proxy] = [await newTopic({ partitions: 3 }), await startProxy(9042)];
  const [kafka, store] = [consuming(topic), newSharedStore("cassandra")];
  const config = { kafka, store: { ...store, contact_points: [proxy.address] } };
  const collector = await startServer({ config, command: ["serve", "--role", "collector"] });
  const api = await startServer({ config: { kafka, store }, command: ["serve", "--role", "api"] });
  await produce(topic, tracks("42", 30));
  await caughtUp(api);

  proxy.set("cut");
  await produce(topic, tracks("42", 60, 30));
  await expect.poll(async () => (await fetch(`${collector.url}/health`)).status, PATIENTLY).toBe(503);
  expect(await kafkaStatus(api)).toEqual({ lag: 60, topics: { [topic]: 60 } });
  expect([await memberCount(kafka.group), await countOf(api, "42")]).toEqual([1, 30]);

  proxy.set("open");
  await caughtUp(api);
  expect(await countOf(api, "42")).toBe(90);
});
