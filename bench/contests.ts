// Measures ingest on the durable floor (floor.ts), on PostgreSQL and on Backstitch, in turn and in several rounds.
import { setTimeout } from "node:timers/promises";
import { checkSample } from "./check.ts";
import { megabytes, range, spread, whole } from "./format.ts";
import { type IngestResult, ingest, type Workload } from "./ingest.ts";
import { Installation, type StoreType } from "./installation.ts";
import { percentile } from "./load.ts";
import { batchRequests, singleRequests } from "./requests.ts";
import { asTracked, snowplowRequests, snowplowSettings } from "./snowplow.ts";
import type { Subject } from "./subject.ts";
import { Traffic } from "./traffic.ts";
import { wideSettings } from "./wide-settings.ts";

const DAYS = 60;
const SINGLE_CONNECTIONS = 64;
const LARGE_EVENT_BYTES = 10_000;

export interface Contest {
  store: StoreType;
  events: number;
  rounds: number;
}

interface Load extends Workload {
  traffic: Traffic;
  requests: Buffer[];
}

interface Contender {
  name: string;
  /** The contenders whose rates this one's rate is divided by. */
  against?: string[];
  load: Load;
  start(installation: Installation): Promise<Subject>;
  /** Other work that the server is given during the load. */
  beside?(server: Subject, signal: AbortSignal): Promise<void>;
  asStored?(message: object): object;
}

const floor = (load: Load): Contender => ({ name: "floor", load, start: (on) => on.startFloor() });
const baseline = (load: Load): Contender => ({
  name: "PostgreSQL",
  against: ["floor"],
  load,
  start: (on) => on.startBaseline(),
});
const backstitch = (load: Load): Contender => ({
  name: "Backstitch",
  against: ["floor", "PostgreSQL"],
  load,
  start: (on) => on.startServer(),
});

export function measureBatches(contest: Contest): Promise<void> {
  const load = loadOf(contest.events, batchRequests);
  return hold("in batches of 100", contest, [floor(load), baseline(load), backstitch(load)]);
}

export function measureSingles(contest: Contest): Promise<void> {
  const load = { ...loadOf(contest.events / 10, singleRequests), connections: SINGLE_CONNECTIONS };
  return hold("one at a time", contest, [floor(load), baseline(load), backstitch(load)]);
}

export function measureLarge(contest: Contest): Promise<void> {
  const load = loadOf(contest.events / 20, batchRequests, { eventBytes: LARGE_EVENT_BYTES });
  return hold("of 10 KB, in batches of 100", contest, [floor(load), baseline(load), backstitch(load)]);
}

export function measureVariants(contest: Contest): Promise<void> {
  const events = contest.events / 3;
  const standard = backstitch(loadOf(events, batchRequests));
  const variant = (name: string, more: Partial<Contender>): Contender => ({
    ...standard,
    name,
    against: ["Backstitch"],
    ...more,
  });
  return hold("in batches of 100, varied", contest, [
    standard,
    variant("Snowplow", {
      load: loadOf(events, snowplowRequests),
      start: (on) => on.startServer({ settings: snowplowSettings() }),
      asStored: asTracked,
    }),
    variant("100 attributes", { start: (on) => on.startServer({ settings: wideSettings() }) }),
    variant("a bot's third", { load: loadOf(events, batchRequests, { botShare: 1 / 3 }) }),
    variant("live tail open", { beside: followTail }),
  ]);
}

function loadOf(count: number, requestsOf: (events: Iterable<string>) => Buffer[], options = {}): Load {
  const events = Math.round(count);
  const traffic = Traffic.ofEvents(events, options);
  return { traffic, events, requests: requestsOf(traffic.events(events, DAYS)) };
}

/** Polls the live tail as the console does. The filter matches nothing, which is the most costly case. */
async function followTail(server: Subject, signal: AbortSignal): Promise<void> {
  while (!signal.aborted)
    await Promise.all([server.get("/api/events?limit=50&containing=nothing"), setTimeout(1000)]);
}

async function hold(title: string, { store, rounds }: Contest, contenders: Contender[]): Promise<void> {
  const { events, requests } = (contenders[0] as Contender).load;
  const bytes = requests.reduce((total, request) => total + request.length, 0) / events;
  console.log(`\n${whole(events)} events ${title}: ${whole(bytes)} bytes each, ${rounds} rounds`);
  const results = new Map(contenders.map(({ name }): [string, IngestResult[]] => [name, []]));
  for (let round = 0; round < rounds; round++)
    for (const contender of contenders) results.get(contender.name)?.push(await runOnce(store, contender));

  for (const { name, against = [] } of contenders) {
    const runs = results.get(name) as IngestResult[];
    const median = (figure: Exclude<keyof IngestResult, "acknowledgements">): number =>
      percentile(
        runs.map((run) => run[figure]),
        0.5,
      );
    console.log(
      `  ${name.padEnd(15)} ${range(
        runs.map((run) => run.eventsPerSecond),
        whole,
      )} events/s, ${median("cpuMicrosecondsPerEvent").toFixed(1)} µs of CPU an event`,
    );
    const costs = `peak memory ${megabytes(median("peakMemoryBytes"))}, ${whole(median("diskBytesPerEvent"))} bytes on disk an event`;
    console.log(
      `${" ".repeat(18)}acknowledgement ${spread(runs.flatMap((run) => run.acknowledgements))}, ${costs}`,
    );
    for (const other of against.filter((each) => results.has(each))) {
      const ratios = runs.map(
        (run, round) => run.eventsPerSecond / Number(results.get(other)?.[round]?.eventsPerSecond),
      );
      console.log(`${" ".repeat(18)}${range(ratios, (ratio) => ratio.toFixed(2))} of ${other}`);
    }
  }
}

function runOnce(
  store: StoreType,
  { name, load, start, beside, asStored }: Contender,
): Promise<IngestResult> {
  return Installation.run(store, async (installation) => {
    const server = await start(installation);
    const ended = new AbortController();
    const [result] = await Promise.all([
      ingest(server, load).finally(() => ended.abort()),
      beside?.(server, ended.signal),
    ]);
    if (name !== "floor") await checkSample(server, load.traffic, asStored);
    return result;
  });
}
