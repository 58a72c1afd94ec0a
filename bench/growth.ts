// What ten times the events and visitors do to the rate, the memory and a start after a crash.
import { checkSample } from "./check.ts";
import { megabytes, whole } from "./format.ts";
import { type IngestResult, ingest } from "./ingest.ts";
import { Installation, type StoreType } from "./installation.ts";
import { inBatches } from "./requests.ts";
import { Traffic } from "./traffic.ts";

export async function measureGrowth(store: StoreType, events: number): Promise<void> {
  console.log("\nBatches of 100, made as they are sent");
  const small = await fillAndKill(store, Math.round(events / 10));
  const large = await fillAndKill(store, events);
  const ratio = (figure: "eventsPerSecond" | "peakMemoryBytes"): string =>
    (large[figure] / small[figure]).toFixed(2);
  console.log(`  ${ratio("eventsPerSecond")} of the rate, and ${ratio("peakMemoryBytes")} times the memory`);
}

function fillAndKill(store: StoreType, events: number): Promise<IngestResult> {
  return Installation.run(store, async (installation) => {
    const traffic = Traffic.ofEvents(events);
    const killed = await installation.startServer();
    const result = await ingest(killed, { events, requests: inBatches(traffic.events(events, 60)) });
    await killed.stop("SIGKILL");
    const start = performance.now();
    const server = await installation.startServer();
    const restart = `${((performance.now() - start) / 1000).toFixed(1)} s to start after kill -9`;
    const { eventsPerSecond, cpuMicrosecondsPerEvent, peakMemoryBytes, diskBytesPerEvent } = result;
    const costs = `${whole(cpuMicrosecondsPerEvent)} µs of CPU and ${whole(diskBytesPerEvent)} bytes on disk an event, peak memory ${megabytes(peakMemoryBytes)}`;
    console.log(`  ${whole(events)} events: ${whole(eventsPerSecond)} a second, ${costs}, ${restart}`);
    await checkSample(server, traffic);
    return result;
  });
}
