import { murmur2 } from "@platformatic/kafka";
import { expect, test } from "vitest";
import { BROKER, newTopic, readTopic } from "../support/kafka.ts";
import { identify, login } from "../support/messages.ts";
import { startServer } from "../support/server.ts";

test("the feed is published by profile id, in each profile's order", async () => {
  const topic = await newTopic({ partitions: 3 });
  const server = await startServer({
    config: {
      audiences: { pro: 'traits.plan == "pro"' },
      kafka: { brokers: [BROKER], publish: { changes: topic } },
    },
  });
  const visitors = [..."abcde"];
  for (const batch of [
    visitors.map((anonymousId) => identify({ anonymousId }, { plan: "pro" })),
    visitors.map((name) => login(name, name)),
    visitors.map((name) => identify(name, { plan: "free" })),
  ]) {
    await server.send(...batch);
    await server.settled();
  }

  const { changes } = await server.json("/changes");
  expect(changes).toHaveLength(25);
  const records = await readTopic(topic);
  const byProfile = (list) => list.toSorted((a, b) => a.profile.localeCompare(b.profile));
  expect(byProfile(records.map(({ value }) => value))).toEqual(byProfile(changes));
  for (const { key, value, partition } of records)
    expect([key, partition]).toEqual([value.profile, (murmur2(key) & 0x7fffffff) % 3]);
});
