import { flatOut } from "./load.ts";
import type { Subject } from "./subject.ts";

const BATCH_CONNECTIONS = 16;

export interface Workload {
  requests: Iterable<Buffer>;
  events: number;
  connections?: number;
}

export interface IngestResult {
  eventsPerSecond: number;
  cpuMicrosecondsPerEvent: number;
  acknowledgements: number[];
  peakMemoryBytes: number;
  diskBytesPerEvent: number;
}

/** Timed until the backlog is 0. */
export async function ingest(
  server: Subject,
  { requests, events, connections = BATCH_CONNECTIONS }: Workload,
): Promise<IngestResult> {
  const [start, cpuBefore] = [performance.now(), server.cpuSeconds()];
  const acknowledgements = await flatOut(server.port, requests, connections);
  await server.untilIdle();
  return {
    eventsPerSecond: (events / (performance.now() - start)) * 1000,
    cpuMicrosecondsPerEvent: ((server.cpuSeconds() - cpuBefore) / events) * 1e6,
    acknowledgements,
    peakMemoryBytes: server.peakMemoryBytes(),
    diskBytesPerEvent: server.diskBytes() / events,
  };
}
