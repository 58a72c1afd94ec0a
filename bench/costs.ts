// What an event and a read ask of a shared store. Counts hold on any machine, where rates do not.
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { checkSample } from "./check.ts";
import { getRequest } from "./connection.ts";
import { whole } from "./format.ts";
import { Installation, PORTS, type StoreType } from "./installation.ts";
import { flatOut, percentile } from "./load.ts";
import { profilesOfSizes } from "./reads.ts";
import { batchRequests, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { Traffic } from "./traffic.ts";

const CONNECTIONS = 18;
const COUNTED_READS = 300;
const PROFILE_SIZES = [20, 1000, 100_000];
/** A delay so long that the rest of a request's time is negligible beside it. */
const ROUND_TRIP_MS = 200;

const order = { event: "Order Completed" };
const COUNTS_AND_SUMS = {
  attributes: {
    orders: { ...order, aggregate: "count" },
    orders_30d: { ...order, aggregate: "count", window: "30d" },
    spend: { ...order, aggregate: "sum", of: "properties.total" },
  },
  audiences: {},
};

type Usage = Record<string, number>;

export async function measureCosts(type: Exclude<StoreType, "embedded">, events: number): Promise<void> {
  for (const count of [1, 3]) {
    console.log(`\nStore use with ${count} of each role, over ${whole(events)} events`);
    await Installation.run(type, (installation) => costsWithServers(installation, count, events));
  }
  for (const [name, settings] of Object.entries({
    "counts and sums": COUNTS_AND_SUMS,
    "the standard attributes": {},
  })) {
    console.log(`\nStore use by history, with ${name}`);
    await Installation.run(type, (installation) => costsWithHistory(installation, settings, PORTS[type]));
  }
}

async function costsWithServers(installation: Installation, count: number, events: number): Promise<void> {
  const start = (role: string): Promise<Subject[]> =>
    Promise.all(Array.from({ length: count }, () => installation.startServer({ role })));
  const [collectors, workers, apis] = [await start("collector"), await start("worker"), await start("api")];
  const api = apis[0] as Subject;
  const traffic = Traffic.ofEvents(events);
  const requests = batchRequests(traffic.events(events, 60));

  const background = await usedBy(workers, events, async () => {
    const ingest = await usedBy(collectors, events, () => spreadOver(collectors, requests));
    console.log(`  an event, to store it      ${ingest}`);
    await api.untilIdle();
  });
  console.log(`  an event, in the workers   ${background}`);
  const known = traffic.visitors.filter((visitor) => visitor.events > 0).slice(0, COUNTED_READS * 10);
  const reads = known.map((visitor) => getRequest(pathOf(visitor)));
  console.log(
    `  a read                     ${await usedBy(apis, reads.length, () => spreadOver(apis, reads))}`,
  );
  await checkSample(api, traffic);
}

async function costsWithHistory(
  installation: Installation,
  settings: object,
  storePort: number,
): Promise<void> {
  const server = await installation.startServer({ settings });
  const api = await installation.startServer({ settings, role: "api" });
  const distance = await startDistance(storePort);
  const distant = await installation.startServer({
    settings,
    role: "collector,api",
    storePort: distance.port,
  });
  const trips = async (requests: Buffer[]): Promise<number> => {
    distance.isOn = true;
    const latencies = await flatOut(distant.port, requests, 1);
    distance.isOn = false;
    return Math.floor(percentile(latencies, 0.5) / ROUND_TRIP_MS);
  };

  const traffic = new Traffic(1000);
  for (const visitor of await profilesOfSizes(server, traffic, PROFILE_SIZES)) {
    const reads = Array<Buffer>(COUNTED_READS).fill(getRequest(pathOf(visitor)));
    const used = await usedBy([api], reads.length, () => flatOut(api.port, reads, CONNECTIONS));
    console.log(
      `  a read of ${whole(visitor.events).padStart(7)} events   ${used}; ${await trips(reads.slice(0, 5))} round trips in a row`,
    );
  }
  console.log(
    `  a batch of 100 events      ${await trips(batchRequests(traffic.events(500, 0)))} round trips in a row`,
  );
  distance.close();
}

function spreadOver(servers: Subject[], requests: Buffer[]): Promise<unknown> {
  const share = (place: number): Buffer[] => requests.filter((_, index) => index % servers.length === place);
  return Promise.all(
    servers.map(({ port }, place) => flatOut(port, share(place), CONNECTIONS / servers.length)),
  );
}

/** The servers' use of the store during the work, divided by `count`. It includes their heartbeats. */
async function usedBy(servers: Subject[], count: number, work: () => Promise<unknown>): Promise<string> {
  const read = (): Promise<Usage[]> =>
    Promise.all(servers.map(async (server) => (await server.get<{ store: Usage }>("/api/status")).store));
  const before = await read();
  await work();
  const after = await read();
  const total = (usages: Usage[], name: string): number =>
    usages.reduce((sum, usage) => sum + (usage[name] ?? 0), 0);
  const each = (name: string, digits: number): string =>
    ((total(after, name) - total(before, name)) / count).toFixed(digits);
  return (
    `${each("requests", 2)} requests; reads ${each("rowsRead", 2)} rows, ${each("bytesRead", 0)} bytes; ` +
    `writes ${each("rowsWritten", 2)} rows, ${each("bytesWritten", 0)} bytes`
  );
}

/**
 * A proxy that delays each of the store's answers, so that a request's duration shows how many round trips it made.
 */
async function startDistance(storePort: number): Promise<{ port: number; isOn: boolean; close(): void }> {
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: storePort, host: "127.0.0.1", noDelay: true });
    let passed: Promise<unknown> = Promise.resolve();
    near.pipe(far);
    far.on("data", (bytes) => {
      const due = new Promise((resolve) => setTimeout(resolve, distance.isOn ? ROUND_TRIP_MS : 0));
      passed = passed.then(() => due).then(() => near.write(bytes));
    });
    for (const socket of [near, far])
      socket.on("error", () => {}).on("close", () => [near.destroy(), far.destroy()]);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const distance = {
    port: (server.address() as AddressInfo).port,
    isOn: false,
    close: () => void server.close(),
  };
  return distance;
}
