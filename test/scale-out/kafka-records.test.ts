import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { caughtUp, consuming, messagesOf, newTopic, produce, withProducer } from "../support/kafka.ts";
import { runCli, SECRET_KEY, startServer } from "../support/server.ts";

const track = (event: string, fields = {}) => ({ type: "track", userId: "ann", event, ...fields });

test("a write key that a reload adds names the source of later records", async () => {
  const topic = await newTopic();
  const kafka = consuming(topic);
  const server = await startServer({ config: { kafka, write_keys: { web: "web-key" } } });
  await produce(topic, [track("Before", { writeKey: "app-key" })]);
  await caughtUp(server);

  const config = { kafka, write_keys: { web: "web-key", app: "app-key" } };
  writeFileSync(join(server.cwd, "backstitch.yaml"), JSON.stringify(config));
  expect(await runCli(["reload", "--url", server.url], { cwd: server.cwd })).toMatchObject({ code: 0 });
  await produce(topic, [track("After", { writeKey: "app-key" })]);
  await caughtUp(server);
  expect(await server.events("user_id:ann")).toMatchObject([
    { event: "After", source: "app" },
    { event: "Before", source: "default" },
  ]);
});

test("after an erasure, an undated event goes by its record's timestamp", async () => {
  const [segment, snowplow] = [await newTopic(), await newTopic()];
  const appended = await newTopic({ settings: { "message.timestamp.type": "LogAppendTime" } });
  const kafka = consuming(segment, appended);
  kafka.consume.push({ topic: snowplow, format: "snowplow" });
  const server = await startServer({ config: { kafka } });
  const send = (topic: string, ...records: [number, object][]) =>
    withProducer({}, (producer) => {
      const messages = records.map(([time, value]) => ({
        ...messagesOf(topic, [value])[0],
        timestamp: BigInt(time),
      }));
      return producer.send({ messages, acks: -1 });
    });

  await server.send(track("Erased"));
  const before = Date.now() - 1000;
  const erasure = { method: "DELETE", headers: { authorization: `Bearer ${SECRET_KEY}` } };
  expect((await fetch(`${server.url}/api/profiles/user_id:ann`, erasure)).status).toBe(200);
  const after = Date.now() + 1;
  await send(
    segment,
    [before, { type: "identify", userId: "ann", traits: { name: "Ann" } }],
    [before, { batch: [track("Old, in a batch", { timestamp: "" })] }],
    [before, track("Old, of another person", { userId: "bob" })],
    [before, track("New by its own timestamp", { timestamp: after })],
    [after, track("Old by its receivedAt", { receivedAt: before })],
    [after, track("New by its record")],
  );
  await send(snowplow, [before, { event: "page_view", user_id: "ann" }]);
  await send(appended, [before, track("New by the broker's clock")]);
  await caughtUp(server);

  expect((await server.events("user_id:ann")).map(({ event }) => event).sort()).toEqual([
    "New by its own timestamp",
    "New by its record",
    "New by the broker's clock",
  ]);
  expect(await server.profile("user_id:bob")).toMatchObject({ eventCount: 1 });
});
