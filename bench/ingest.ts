import { megabytes, range, whole } from "./format.ts";
import { flatOut } from "./load.ts";
import { median } from "./rounds.ts";
import type { Subject } from "./subject.ts";

export const BATCH_CONNECTIONS = 16;

export interface Workload {
  requests: Iterable<Buffer>;
  events: number;
  connections?: number;
}

/** What it cost a server to take in some events. */
export interface Costs {
  eventsPerSecond: number;
  cpuMicrosecondsPerEvent: number;
  mainThreadMicrosecondsPerEvent: number;
  peakMemoryBytes: number;
  diskBytesPerEvent: number;
}

export interface IngestResult extends Costs {
  acknowledgements: number[];
}

export async function ingest(
  server: Subject,
  { requests, events, connections = BATCH_CONNECTIONS }: Workload,
): Promise<IngestResult> {
  let acknowledgements: number[] = [];
  const costs = await costsOf(server, events, async () => {
    acknowledgements = await flatOut(server.port, requests, connections);
  });
  return { ...costs, acknowledgements };
}

/** Times `work`, which gives the server the events, and goes on timing until the backlog is 0. */
export async function costsOf(server: Subject, events: number, work: () => Promise<unknown>): Promise<Costs> {
  const [start, cpuBefore, mainBefore] = [performance.now(), server.cpuSeconds(), server.mainThreadSeconds()];
  await work();
  await server.untilIdle();
  return {
    eventsPerSecond: (events / (performance.now() - start)) * 1000,
    cpuMicrosecondsPerEvent: ((server.cpuSeconds() - cpuBefore) / events) * 1e6,
    mainThreadMicrosecondsPerEvent: ((server.mainThreadSeconds() - mainBefore) / events) * 1e6,
    peakMemoryBytes: server.peakMemoryBytes(),
    diskBytesPerEvent: server.diskBytes() / events,
  };
}

export function rateOf({ eventsPerSecond }: Costs): string {
  return `${whole(eventsPerSecond)} events/s`;
}

/** The medians of several runs. Memory has its range too, because its highest value is the one that matters. */
export function costLines(runs: Costs[]): string[] {
  const all = (figure: keyof Costs): number[] => runs.map((run) => run[figure]);
  const middle = (figure: keyof Costs, digits: number): string =>
    median(runs, (run) => run[figure]).toFixed(digits);
  return [
    `${range(all("eventsPerSecond"), whole)} events/s`,
    `${middle("cpuMicrosecondsPerEvent", 1)} µs of CPU an event, ${middle("mainThreadMicrosecondsPerEvent", 1)} µs of it on the main thread`,
    `peak memory ${range(all("peakMemoryBytes"), megabytes)}, ${middle("diskBytesPerEvent", 0)} bytes of local disk an event`,
  ];
}
