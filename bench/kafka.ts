import { setTimeout } from "node:timers/promises";
import { Admin, Producer, stringSerializers } from "@platformatic/kafka";
import { checkSample } from "./check.ts";
import { whole } from "./format.ts";
import { Installation, PORTS, type StoreType } from "./installation.ts";
import { Traffic } from "./traffic.ts";

const PARTITIONS = 24;
const RECORDS_PER_SEND = 1000;
const BROKERS = [`127.0.0.1:${PORTS.kafka}`];
const CLIENT = { clientId: "bench", bootstrapBrokers: BROKERS };

/** Fills a topic, then times one server, with every role, from its start until it has stored it all. */
export function measureKafka(type: StoreType, events: number): Promise<void> {
  console.log(`\n${whole(events)} events through Kafka, on ${PARTITIONS} partitions`);
  return Installation.run(type, async (installation) => {
    const topic = installation.name;
    const admin = new Admin(CLIENT);
    await admin.createTopics({ topics: [topic], partitions: PARTITIONS, replicas: 1 });
    try {
      const traffic = Traffic.ofEvents(events);
      await fill(topic, traffic.events(events, 60));
      const kafka = { brokers: BROKERS, group: topic, consume: [{ topic, format: "segment" }] };
      const server = await installation.startServer({ settings: { kafka } });
      const start = performance.now();
      const rate = (): string => whole((events / (performance.now() - start)) * 1000);
      while ((await server.get<{ events: { stored: number } }>("/api/status")).events.stored < events)
        await setTimeout(500);
      console.log(`  ${rate()} events/s until all are stored`);
      await server.untilIdle();
      console.log(`  ${rate()} events/s until the backlog is 0`);
      await checkSample(server, traffic);
      await server.stop();
    } finally {
      await admin.deleteTopics({ topics: [topic] }).finally(() => admin.close());
    }
  });
}

/** Keyed by cookie, as collectors do. */
async function fill(topic: string, events: Iterable<string>): Promise<void> {
  const producer = new Producer({ ...CLIENT, serializers: stringSerializers });
  const messages: { topic: string; key: string; value: string }[] = [];
  for (const value of events) {
    if (messages.push({ topic, key: JSON.parse(value).anonymousId, value }) === RECORDS_PER_SEND)
      await producer.send({ messages: messages.splice(0) });
  }
  if (messages.length > 0) await producer.send({ messages });
  await producer.close();
}
