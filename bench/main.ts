import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { percentile } from "./load.ts";
import {
  BATCH_EVENTS,
  batchRequests,
  checkSample,
  type IngestResult,
  ingestOnBackstitch,
  ingestOnFloor,
  mixedLoad,
  readBySize,
  singleRequests,
} from "./scenarios.ts";
import { Subject } from "./subject.ts";
import { Traffic } from "./traffic.ts";

const EVENTS_PER_VISITOR = 15;
const HISTORY_DAYS = 60;
const READ_SECONDS = 30;
const PROFILE_SIZES = [20, 100_000];

const { values } = parseArgs({ options: { events: { type: "string", default: "3000000" } } });
const events = Number(values.events);
if (!Number.isInteger(events) || events < 1000)
  throw new Error("--events takes a whole number, 1000 or more");
const visitors = Math.ceil(events / EVENTS_PER_VISITOR);

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
await measureBatches();
await measureSingles();

async function measureBatches(): Promise<void> {
  const traffic = new Traffic(visitors);
  const workload = { events, connections: 16, requests: batchRequests(traffic.events(events, HISTORY_DAYS)) };
  const bytes = workload.requests.reduce((total, request) => total + request.length, 0);
  console.log(
    `\n${whole(events)} events of ${whole(bytes / events)} bytes from ${whole(visitors)} visitors, in batches of ${BATCH_EVENTS}`,
  );
  const floor = await ingestOnFloor(workload);

  await Subject.run("backstitch", async (server) => {
    const result = await ingestOnBackstitch(server, workload);
    printIngest(floor, result);
    workload.requests = [];
    await checkSample(server, traffic);

    const halfRate = result.eventsPerSecond / 2;
    const applyTo = mixedLoad(traffic, halfRate, READ_SECONDS);
    console.log(`\nAt half of that load, ${whole(halfRate)} events/s`);
    const backstitch = await applyTo(server);
    await server.untilIdle();
    const mixed = { floor: await Subject.run("floor", applyTo), backstitch };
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
  await Subject.run("backstitch", async (server) => {
    printIngest(floor, await ingestOnBackstitch(server, workload));
    await checkSample(server, traffic);
  });
}

function printIngest(floor: IngestResult, backstitch: IngestResult): void {
  for (const [name, result] of Object.entries({ floor, backstitch })) {
    const rate = `${whole(result.eventsPerSecond).padStart(8)} events/s`;
    const costs = `peak memory ${megabytes(result.peakMemoryBytes)}, ${whole(result.diskBytesPerEvent)} bytes on disk an event`;
    console.log(`  ${name.padEnd(10)} ${rate}, acknowledgement ${spread(result.acknowledgements)}, ${costs}`);
  }
  console.log(`  ratio      ${(backstitch.eventsPerSecond / floor.eventsPerSecond).toFixed(2).padStart(8)}`);
}

function spread(latencies: number[]): string {
  return `p50 ${percentile(latencies, 0.5).toFixed(1)} ms, p99 ${percentile(latencies, 0.99).toFixed(1)} ms`;
}

function whole(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

function megabytes(bytes: number): string {
  return `${whole(bytes / 2 ** 20)} MB`;
}
