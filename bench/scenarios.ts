import assert from "node:assert/strict";
import { getRequest, postRequest } from "./connection.ts";
import { Installation } from "./installation.ts";
import { flatOut, paced, percentile } from "./load.ts";
import type { Subject } from "./subject.ts";
import type { Traffic, Visitor } from "./traffic.ts";

export const BATCH_EVENTS = 100;
const CHECKED_PROFILES = 1000;
const READS_PER_SECOND = 100;
const TIMED_READS = 2000;
/** Half of the tail that a profile gathers between rollups. */
const TAIL_EVENTS = 32;

export interface Workload {
  requests: Buffer[];
  events: number;
  connections: number;
}

export interface IngestResult {
  eventsPerSecond: number;
  acknowledgements: number[];
  peakMemoryBytes: number;
  diskBytesPerEvent: number;
}

export function batchRequests(events: Iterable<string>): Buffer[] {
  const requests: Buffer[] = [];
  const batch: string[] = [];
  const close = (): number =>
    requests.push(postRequest("/v1/batch", `{"batch":[${batch.splice(0).join(",")}]}`));
  for (const event of events) if (batch.push(event) === BATCH_EVENTS) close();
  if (batch.length > 0) close();
  return requests;
}

export function singleRequests(events: Iterable<string>): Buffer[] {
  return Array.from(events, (event) => postRequest(`/v1/${JSON.parse(event).type}`, event));
}

export function ingestOnFloor(workload: Workload): Promise<IngestResult> {
  return onFloor((floor) => ingest(floor, workload, async () => {}));
}

export function onFloor<Result>(work: (floor: Subject) => Promise<Result>): Promise<Result> {
  return Installation.run("embedded", async (installation) => work(await installation.startFloor()));
}

/** Timed until the backlog is 0. */
export function ingestOnBackstitch(server: Subject, workload: Workload): Promise<IngestResult> {
  return ingest(server, workload, () => server.untilIdle());
}

async function ingest(
  server: Subject,
  workload: Workload,
  finish: () => Promise<void>,
): Promise<IngestResult> {
  const start = performance.now();
  const acknowledgements = await flatOut(server.port, workload.requests, workload.connections);
  await finish();
  return {
    eventsPerSecond: (workload.events / (performance.now() - start)) * 1000,
    acknowledgements,
    peakMemoryBytes: server.peakMemoryBytes(),
    diskBytesPerEvent: server.diskBytes() / workload.events,
  };
}

/** Reads favour the regulars, as the traffic does. Gives a function that applies the same load to any server. */
export function mixedLoad(
  traffic: Traffic,
  eventsPerSecond: number,
  seconds: number,
): (server: Subject) => Promise<Record<"reads" | "acknowledgements", number[]>> {
  const known = Array.from({ length: seconds * READS_PER_SECOND }, () => traffic.pickVisitor()).filter(
    ({ events }) => events > 0,
  );
  const batches = batchRequests(traffic.events(Math.round(eventsPerSecond * seconds), 0));
  const lookUps = known.map((visitor) => getRequest(pathOf(visitor)));
  return async ({ port }) => {
    // Or this process would collect what it took to make the requests while it times them.
    globalThis.gc?.();
    const [reads, acknowledgements] = await Promise.all([
      paced(port, lookUps, lookUps.length / seconds),
      paced(port, batches, eventsPerSecond / BATCH_EVENTS),
    ]);
    return { reads, acknowledgements };
  };
}

/** A member for each size, with that many events. The last few are not rolled up. */
export async function profilesOfSizes(
  server: Subject,
  traffic: Traffic,
  sizes: number[],
): Promise<Visitor[]> {
  const visitors = sizes.map((size) => ({ size, visitor: traffic.newVisitor(`with-${size}-events`) }));
  const tailOf = (size: number): number => (size > TAIL_EVENTS ? TAIL_EVENTS : 0);
  for (const { size, visitor } of visitors)
    await flatOut(server.port, batchRequests(traffic.events(size - tailOf(size), 400, visitor)), 1);
  await server.untilIdle();
  for (const { size, visitor } of visitors)
    await flatOut(server.port, batchRequests(traffic.events(tailOf(size), 0, visitor)), 1);
  await server.untilIdle();
  await checkProfiles(
    server,
    visitors.map(({ visitor }) => visitor),
  );
  return visitors.map(({ visitor }) => visitor);
}

/** The median milliseconds to read a profile of each size, on an idle server. Their reads take turns. */
export async function readBySize(server: Subject, traffic: Traffic, sizes: number[]): Promise<number[]> {
  const visitors = await profilesOfSizes(server, traffic, sizes);
  const turn = visitors.map((visitor) => getRequest(pathOf(visitor)));
  const latencies = await flatOut(server.port, Array.from({ length: TIMED_READS }, () => turn).flat(), 1);
  return sizes.map((_, place) =>
    percentile(
      latencies.filter((_, index) => index % sizes.length === place),
      0.5,
    ),
  );
}

/** A fast run with wrong answers fails. */
export async function checkSample(server: Subject, traffic: Traffic): Promise<void> {
  const sample = Array.from({ length: CHECKED_PROFILES }, () => traffic.pickVisitor());
  await checkProfiles(
    server,
    sample.filter(({ events }) => events > 0),
  );
}

async function checkProfiles(server: Subject, visitors: Visitor[]): Promise<void> {
  for (const visitor of visitors) {
    const { eventCount, attributes } = await server.get<{
      eventCount: number;
      attributes: { spend: number };
    }>(pathOf(visitor));
    assert.deepEqual([eventCount, attributes.spend], [visitor.events, visitor.spend], pathOf(visitor));
  }
}

/** By cookie, which takes the most steps to resolve. */
export function pathOf({ anonymousId }: Visitor): string {
  return `/api/profiles/anonymous_id:${anonymousId}`;
}
