// Reads of small and large profiles, on an idle server.
import { checkCounts } from "./check.ts";
import { getRequest } from "./connection.ts";
import { whole } from "./format.ts";
import { Installation, type StoreType } from "./installation.ts";
import { flatOut, percentile } from "./load.ts";
import { batchRequests, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { Traffic, type Visitor } from "./traffic.ts";

const PROFILE_SIZES = [20, 100_000];
const DEVICES = 48;
/** Half of the tail that a profile gathers between rollups. */
export const TAIL_EVENTS = 32;

export async function measureReads(store: StoreType): Promise<void> {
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
export async function medianTimes(server: Subject, lists: string[][], rounds: number): Promise<number[]> {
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

export function inMilliseconds(times: number[]): string {
  return times.map((time) => `${time.toFixed(2)} ms`).join(" and ");
}
