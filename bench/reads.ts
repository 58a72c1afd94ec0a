// Reads under load, and reads of large profiles.
import { checkCounts, checkSample } from "./check.ts";
import { getRequest } from "./connection.ts";
import { spread, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation, type StoreType } from "./installation.ts";
import { flatOut, paced, percentile } from "./load.ts";
import { batchRequests, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { BATCH_EVENTS, Traffic, type Visitor } from "./traffic.ts";

const LOAD_SECONDS = 30;
const READS_PER_SECOND = 100;
const PROFILE_SIZES = [20, 100_000];
const DEVICES = 48;
/** Half of the tail that a profile gathers between rollups. */
const TAIL_EVENTS = 32;

export async function measureReads(store: StoreType, events: number): Promise<void> {
  await Installation.run(store, async (installation) => {
    const server = await installation.startServer();
    const traffic = Traffic.ofEvents(events);
    const top = await ingest(server, { events, requests: batchRequests(traffic.events(events, 60)) });
    const applyTo = mixedLoad(traffic, top.eventsPerSecond / 2, LOAD_SECONDS);
    console.log(
      `\nAfter ${whole(events)} events, at half of their rate: ${whole(top.eventsPerSecond / 2)} events/s`,
    );
    const backstitch = await applyTo(server);
    await server.untilIdle();
    const floor = await applyTo(await installation.startFloor());
    for (const [name, { reads, acknowledgements }] of Object.entries({ floor, backstitch }))
      console.log(`  ${name.padEnd(10)} read ${spread(reads)}, acknowledgement ${spread(acknowledgements)}`);
    await checkSample(server, traffic);
  });

  console.log(`\nMedian read of a profile with ${PROFILE_SIZES.map(whole).join(" and with ")} events`);
  const timesOn = async (server: Subject, reads: number): Promise<number[]> => {
    const visitors = await profilesOfSizes(server, new Traffic(1), PROFILE_SIZES);
    return medianTimes(
      server,
      visitors.map((visitor) => [pathOf(visitor)]),
      reads,
    );
  };
  const baseline = await Installation.run(store, async (installation) =>
    timesOn(await installation.startBaseline(), 25),
  );
  console.log(`  PostgreSQL ${inMilliseconds(baseline)}`);
  await Installation.run(store, async (installation) => {
    const server = await installation.startServer();
    const own = await timesOn(server, 2000);
    console.log(
      `  Backstitch ${inMilliseconds(own)}: ${whole(Number(baseline[1]) / Number(own[1]))} times faster`,
    );
    console.log(
      `\nAll that the console reads to open a profile: of 20 events, and of 100,000 with ${DEVICES + 2} identifiers`,
    );
    console.log(`  ${inMilliseconds(await timeOpening(server))}`);
  });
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
    // Otherwise this process could pause for a garbage collection while it times the requests.
    globalThis.gc?.();
    const [reads, acknowledgements] = await Promise.all([
      paced(port, lookUps, lookUps.length / seconds),
      paced(port, batches, eventsPerSecond / BATCH_EVENTS),
    ]);
    return { reads, acknowledgements };
  };
}

/** Makes one logged-in visitor for each size, with that many events. The last few events are not rolled up. */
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
  await checkCounts(
    server,
    visitors.map(({ visitor }) => visitor),
  );
  return visitors.map(({ visitor }) => visitor);
}

/** The large profile's events are spread over its devices, and every second device is mostly logged out. */
async function timeOpening(server: Subject): Promise<number[]> {
  const traffic = new Traffic(1);
  const devices = Array.from({ length: DEVICES }, (_, device) => ({
    ...traffic.newVisitor("many-devices"),
    anonymousId: `device-${device}`,
  }));
  for (const [place, device] of devices.entries()) {
    await flatOut(server.port, batchRequests(traffic.events(5, 400, device)), 1);
    if (place % 2 === 1) device.userId = undefined;
    await flatOut(
      server.port,
      batchRequests(traffic.events(Math.ceil(100_000 / DEVICES) - 5, 400, device)),
      1,
    );
  }
  await server.untilIdle();
  const paths = ["with-20-events", "many-devices"].map((user) =>
    ["", "/explain", "/events?limit=30"].map((part) => `/api/profiles/user_id:${user}${part}`),
  );
  return medianTimes(server, paths, 50);
}

/** For each list of paths, the median milliseconds to read them all, on an idle server. The lists take turns. */
async function medianTimes(server: Subject, lists: string[][], rounds: number): Promise<number[]> {
  const times = lists.map((): number[] => []);
  const turn = lists.flatMap((paths, list) => paths.map((path) => ({ list, request: getRequest(path) })));
  const latencies = await flatOut(
    server.port,
    Array.from({ length: rounds }, () => turn.map(({ request }) => request)).flat(),
    1,
  );
  for (const [index, latency] of latencies.entries()) {
    const own = times[turn[index % turn.length]?.list ?? 0] as number[];
    const round = Math.floor(index / turn.length);
    own[round] = (own[round] ?? 0) + latency;
  }
  return times.map((own) => percentile(own, 0.5));
}

function inMilliseconds(times: number[]): string {
  return times.map((time) => `${time.toFixed(2)} ms`).join(" and ");
}
