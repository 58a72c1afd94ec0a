import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { measureActing } from "./acting.ts";
import { measureCosts } from "./costs.ts";
import { megabytes, spread, whole } from "./format.ts";
import { measureHistory } from "./history.ts";
import { Installation, STORES, type StoreType } from "./installation.ts";
import { measureKafka } from "./kafka.ts";
import {
  BATCH_EVENTS,
  batchRequests,
  checkSample,
  type IngestResult,
  ingestOnBackstitch,
  ingestOnFloor,
  mixedLoad,
  onFloor,
  readBySize,
  singleRequests,
} from "./scenarios.ts";
import type { Subject } from "./subject.ts";
import { EVENTS_PER_VISITOR, Traffic } from "./traffic.ts";

const HISTORY_DAYS = 60;
const READ_SECONDS = 30;
const PROFILE_SIZES = [20, 100_000];

const { values } = parseArgs({
  options: {
    events: { type: "string" },
    store: { type: "string", default: "embedded" },
    only: { type: "string", multiple: true },
  },
});
const store = values.store as StoreType;
if (!STORES.includes(store)) throw new Error(`--store takes one of: ${STORES.join(", ")}`);
const events = Number(values.events ?? (store === "embedded" ? 3_000_000 : 300_000));
if (!Number.isInteger(events) || events < 1000)
  throw new Error("--events takes a whole number, 1000 or more");
const visitors = Math.ceil(events / EVENTS_PER_VISITOR);

const parts: Record<string, () => Promise<void>> = {
  batches: measureBatches,
  singles: measureSingles,
  history: () => measureHistory(store, events),
  acting: () => measureActing(store, events, visitors),
  ...(store !== "embedded" && {
    costs: () => measureCosts(store, events, visitors),
    kafka: () => measureKafka(store, events, visitors),
  }),
};
const chosen = values.only ?? Object.keys(parts);
if (!chosen.every((name) => Object.hasOwn(parts, name)))
  throw new Error(`--only takes one of: ${Object.keys(parts).join(", ")}`);

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, the ${store} store`,
);
for (const name of chosen) await parts[name]?.();

function onBackstitch(work: (server: Subject) => Promise<void>): Promise<void> {
  return Installation.run(store, async (installation) => work(await installation.startServer()));
}

async function measureBatches(): Promise<void> {
  const traffic = new Traffic(visitors);
  const workload = { events, connections: 16, requests: batchRequests(traffic.events(events, HISTORY_DAYS)) };
  const bytes = workload.requests.reduce((total, request) => total + request.length, 0);
  console.log(
    `\n${whole(events)} events of ${whole(bytes / events)} bytes from ${whole(visitors)} visitors, in batches of ${BATCH_EVENTS}`,
  );
  const floor = await ingestOnFloor(workload);

  await onBackstitch(async (server) => {
    const result = await ingestOnBackstitch(server, workload);
    printIngest(floor, result);
    workload.requests = [];
    await checkSample(server, traffic);

    const halfRate = result.eventsPerSecond / 2;
    const applyTo = mixedLoad(traffic, halfRate, READ_SECONDS);
    console.log(`\nAt half of that load, ${whole(halfRate)} events/s`);
    const backstitch = await applyTo(server);
    await server.untilIdle();
    const mixed = { floor: await onFloor(applyTo), backstitch };
    for (const [name, { reads, acknowledgements }] of Object.entries(mixed)) {
      console.log(`  ${name.padEnd(10)} read ${spread(reads)}, acknowledgement ${spread(acknowledgements)}`);
    }
    await checkSample(server, traffic);

    const [small = 0, large = 0] = await readBySize(server, traffic, PROFILE_SIZES);
    console.log(`\nMedian read of a profile with ${PROFILE_SIZES.map(whole).join(" and with ")} events`);
    console.log(`  ${small.toFixed(2)} ms and ${large.toFixed(2)} ms: ${(large / small).toFixed(1)} times`);
    console.log(`\nPeak memory over all of the above: ${megabytes(server.peakMemoryBytes())}`);
  });
}

async function measureSingles(): Promise<void> {
  const traffic = new Traffic(visitors);
  const count = Math.ceil(events / 10);
  const workload = {
    events: count,
    connections: 64,
    requests: singleRequests(traffic.events(count, HISTORY_DAYS)),
  };
  console.log(`\n${whole(count)} events, one at a time`);
  const floor = await ingestOnFloor(workload);
  await onBackstitch(async (server) => {
    printIngest(floor, await ingestOnBackstitch(server, workload));
    await checkSample(server, traffic);
  });
}

function printIngest(floor: IngestResult, backstitch: IngestResult): void {
  for (const [name, result] of Object.entries({ floor, backstitch })) {
    const rate = `${whole(result.eventsPerSecond).padStart(8)} events/s`;
    const disk =
      result === floor || store === "embedded"
        ? `, ${whole(result.diskBytesPerEvent)} bytes on disk an event`
        : "";
    const costs = `peak memory ${megabytes(result.peakMemoryBytes)}${disk}`;
    console.log(`  ${name.padEnd(10)} ${rate}, acknowledgement ${spread(result.acknowledgements)}, ${costs}`);
  }
  console.log(`  ratio      ${(backstitch.eventsPerSecond / floor.eventsPerSecond).toFixed(2).padStart(8)}`);
}
