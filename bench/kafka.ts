// The visits load, read from Kafka into a shared store by one server that has every role.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { Admin, Producer, stringSerializers } from "@platformatic/kafka";
import { checkSample } from "./check.ts";
import { range, whole } from "./format.ts";
import { type Costs, costLines, costsOf, rateOf } from "./ingest.ts";
import { Installation, liveSettings, PORTS } from "./installation.ts";
import { Visits } from "./live-traffic.ts";
import { type Build, type Options, OTHER_BUILD } from "./options.ts";
import { inRounds, printContender, ratioLines } from "./rounds.ts";
import type { Subject } from "./subject.ts";

const PARTITIONS = 24;
const RECORDS_PER_SEND = 1000;
const BROKERS = [`127.0.0.1:${PORTS.kafka}`];
const CLIENT = { clientId: "bench", bootstrapBrokers: BROKERS };
/** Each request for the status reads hundreds of rows. The backlog outlasts the last event by more than this. */
const POLL_MS = 4000;
/** A server that stores nothing for this long fails the run. */
const STALL_MS = 60_000;

interface Status {
  events: { stored: number };
  store: { rowsRead: number; rowsWritten: number };
  kafka?: { error?: string };
}

interface KafkaResult extends Costs {
  rowsReadPerEvent: number;
  rowsWrittenPerEvent: number;
}

/** The topic is filled once. Each run reads all of it, in a consumer group of its own, into an empty store. */
export async function measureKafka(options: Options): Promise<void> {
  const { events, builds, rounds } = options;
  console.log(
    `\n${whole(events)} events of visits through Kafka, on ${PARTITIONS} partitions, ${rounds} rounds`,
  );
  const topic = `bench_${Date.now().toString(36)}`;
  const admin = new Admin(CLIENT);
  await admin.createTopics({ topics: [topic], partitions: PARTITIONS, replicas: 1 });
  try {
    const traffic = new Visits(events);
    await fill(topic, traffic.events(events));
    const results = await inRounds(
      options,
      builds,
      (build) => consume(options, build, topic, traffic),
      rateOf,
    );
    for (const [name, runs] of results) {
      const rows = (figure: keyof KafkaResult): string =>
        range(
          runs.map((run) => run[figure]),
          (count) => count.toFixed(2),
        );
      printContender(name, [
        ...costLines(runs),
        `${rows("rowsReadPerEvent")} rows read and ${rows("rowsWrittenPerEvent")} rows written an event`,
        ...ratioLines(results, name, [OTHER_BUILD], "rate", (run) => run.eventsPerSecond),
        ...ratioLines(results, name, [OTHER_BUILD], "rows read", (run) => run.rowsReadPerEvent),
      ]);
    }
  } finally {
    await admin.deleteTopics({ topics: [topic] }).finally(() => admin.close());
  }
}

/** Times the server from its start. The rows are all that it has read and written since then. */
function consume(
  { store, events }: Options,
  build: Build,
  topic: string,
  traffic: Visits,
): Promise<KafkaResult> {
  return Installation.run(store, async (installation) => {
    const kafka = { brokers: BROKERS, group: installation.name, consume: [{ topic, format: "segment" }] };
    const server = await installation.startServer({ build, base: liveSettings(), settings: { kafka } });
    const costs = await costsOf(server, events, () => untilStored(server, events));
    const { rowsRead, rowsWritten } = (await server.get<Status>("/api/status")).store;
    await checkSample(server, traffic);
    return { ...costs, rowsReadPerEvent: rowsRead / events, rowsWrittenPerEvent: rowsWritten / events };
  });
}

async function untilStored(server: Subject, count: number): Promise<void> {
  let progress = { stored: 0, at: performance.now() };
  for (;;) {
    const { events, kafka } = await server.get<Status>("/api/status");
    if (events.stored >= count) return;
    if (events.stored > progress.stored) progress = { stored: events.stored, at: performance.now() };
    assert(
      performance.now() - progress.at < STALL_MS,
      `The server stopped at ${events.stored} events. ${kafka?.error ?? ""}`,
    );
    await setTimeout(POLL_MS);
  }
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
