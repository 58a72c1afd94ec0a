import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { Admin, Consumer, Producer } from "@platformatic/kafka";
import { expect, onTestFinished } from "vitest";
import { HOME } from "../../scripts/engines/processes.mjs";

// The broker of `npm run engines`.

export const BROKER = "127.0.0.1:9092";
export const SECURE_BROKER = "127.0.0.1:9094";
export const BROKER_CA = join(HOME, "running/kafka/ca.pem");
export const PATIENTLY = { timeout: 60_000, interval: 100 };

const CLIENT = {
  clientId: "test",
  bootstrapBrokers: [BROKER],
  retries: 20,
  retryDelay: 200,
  timeout: 30_000,
};
const RECORDS_PER_SEND = 500;

export const newName = () => `test-${randomBytes(6).toString("hex")}`;

async function using(client, work) {
  try {
    return await work(client);
  } finally {
    await client.close(...(client instanceof Consumer ? [true] : []));
  }
}

export const withAdmin = (work: (admin: Admin) => Promise<unknown>) => using(new Admin(CLIENT), work);

export const withProducer = (options: object, work: (producer: Producer) => Promise<unknown>) =>
  using(new Producer({ ...CLIENT, ...options }), work);

/** It is deleted when the test ends. */
export async function newTopic({ name = newName(), partitions = 1, settings = {} } = {}) {
  const configs = Object.entries<string>(settings).map(([name, value]) => ({ name, value }));
  await withAdmin((admin) => admin.createTopics({ topics: [name], partitions, replicas: 1, configs }));
  onTestFinished(() => withAdmin((admin) => admin.deleteTopics({ topics: [name] })));
  await expect.poll(() => endOffsets(name), PATIENTLY).toHaveLength(partitions);
  return name;
}

/** A `kafka` section that consumes the topics as Segment JSON, in a new group. */
export function consuming(...topics: string[]) {
  return { brokers: [BROKER], group: newName(), consume: topics.map((topic) => ({ topic })) };
}

/** Objects go as JSON and null as a tombstone. The partitions take turns. */
export function messagesOf(topic: string, values: unknown[]) {
  return values.map((value, partition) => ({
    topic,
    partition,
    value:
      value === null || Buffer.isBuffer(value)
        ? value
        : Buffer.from(typeof value === "string" ? value : JSON.stringify(value)),
  }));
}

export function produce(topic: string, values: unknown[]) {
  const all = messagesOf(topic, values);
  return withProducer({}, async (producer) => {
    while (all.length > 0) await producer.send({ messages: all.splice(0, RECORDS_PER_SEND), acks: -1 });
  });
}

export async function endOffsets(topic: string): Promise<number[]> {
  const ends = await using(new Consumer({ ...CLIENT, groupId: newName() }), (consumer) =>
    consumer.listOffsets({ topics: [topic] }),
  );
  return ends.get(topic).map(Number);
}

/** Over all of the group's partitions. */
export async function committedCount(group: string): Promise<number> {
  const [{ topics }] = await withAdmin((admin) => admin.listConsumerGroupOffsets({ groups: [group] }));
  return topics
    .flatMap(({ partitions }) => partitions)
    .reduce((sum, each) => sum + Number(each.committedOffset), 0);
}

/** Undefined during a rebalance. */
export async function memberCount(group: string): Promise<number | undefined> {
  const { state, members } = (await withAdmin((admin) => admin.describeGroups({ groups: [group] }))).get(
    group,
  );
  return /rebalance/i.test(state) ? undefined : members.size;
}

/** All that a topic holds now, with its values parsed. */
export async function readTopic(topic: string) {
  const count = (await endOffsets(topic)).reduce((sum, end) => sum + end);
  const records = [];
  if (count === 0) return records;
  await using(new Consumer({ ...CLIENT, groupId: newName(), maxWaitTime: 100 }), async (consumer) => {
    for await (const { key, value, partition } of await consumer.consume({
      topics: [topic],
      mode: "earliest",
      autocommit: false,
    })) {
      if (records.push({ key: String(key), value: JSON.parse(value), partition }) === count) break;
    }
  });
  return records;
}

export const kafkaStatus = async (server) => (await server.json("/status")).kafka;

export const caughtUp = (server) =>
  expect.poll(() => kafkaStatus(server), PATIENTLY).toMatchObject({ lag: 0 });

/** A way to a loopback port that a test can cut, or leave open and silent. */
export async function startProxy(port: number) {
  const sockets = new Set<Socket>();
  let state = "open";
  const server = createServer((near) => {
    if (state === "cut") return void near.destroy();
    const ends = state === "open" ? [near, connect(port, "127.0.0.1")] : [near];
    for (const end of ends) {
      sockets.add(end);
      end.on("error", () => {}).on("close", () => ends.map((each) => each.destroy()));
    }
    if (ends[1]) near.pipe(ends[1]).pipe(near);
  });
  const set = (next: "open" | "cut" | "silent") => {
    state = next;
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    set("cut");
    server.close();
  });
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, set };
}
