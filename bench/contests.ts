// Measures ingest on the durable floor (floor.ts), on PostgreSQL and on each build of Backstitch.
import { setTimeout } from "node:timers/promises";
import { checkSample } from "./check.ts";
import { spread, whole } from "./format.ts";
import { costLines, type IngestResult, ingest, rateOf, type Workload } from "./ingest.ts";
import { Installation, liveSettings, type ServerOptions, type StoreType } from "./installation.ts";
import { Cold, type LiveTraffic, Visits } from "./live-traffic.ts";
import { type Build, type Options, OTHER_BUILD, THIS_BUILD } from "./options.ts";
import { batchRequests, singleRequests } from "./requests.ts";
import { inRounds, median, printContender, ratioLines } from "./rounds.ts";
import { asTracked, snowplowRequests, snowplowSettings } from "./snowplow.ts";
import type { Subject } from "./subject.ts";
import { type Population, STANDARD_DAYS, Traffic } from "./traffic.ts";
import { wideSettings } from "./wide-settings.ts";

const SINGLE_CONNECTIONS = 64;
const LARGE_EVENT_BYTES = 10_000;

/** Each contender's median events a second. */
type Rates = Map<string, number>;

interface Load extends Workload {
  traffic: Population;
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
const postgres = (load: Load): Contender => ({
  name: "postgres",
  against: ["floor"],
  load,
  start: (on) => on.startBaseline(),
});
const postgresWithLists = (load: Load): Contender => ({
  name: "postgres-lists",
  against: ["postgres"],
  load,
  start: (on) => on.startBaseline({ keepsLists: true }),
});
const backstitch = (build: Build, load: Load, options?: ServerOptions): Contender => ({
  name: build.name,
  against: [OTHER_BUILD, "postgres-lists", "postgres", "floor"],
  load,
  start: (on) => on.startServer({ ...options, build }),
});

export function measureVisits(options: Options): Promise<Rates> {
  return holdLive("from 500 visits at a time", options, new Visits(options.events));
}

export function measureCold(options: Options): Promise<Rates> {
  return holdLive("from random people among 200,000", options, new Cold());
}

export function measureBatches(options: Options): Promise<Rates> {
  return holdStandard("in batches of 100", options, loadOf(options.events, batchRequests));
}

export function measureSingles(options: Options): Promise<Rates> {
  const load = { ...loadOf(options.events, singleRequests), connections: SINGLE_CONNECTIONS };
  return holdStandard("one at a time", options, load);
}

export function measureLarge(options: Options): Promise<Rates> {
  const load = loadOf(options.events, batchRequests, { eventBytes: LARGE_EVENT_BYTES });
  return holdStandard("of 10 KB, in batches of 100", options, load);
}

export function measureVariants(options: Options): Promise<Rates> {
  const { events, builds } = options;
  const standard = loadOf(events, batchRequests);
  const variant = (name: string, load: Load, settings = {}): Contender => ({
    ...backstitch(builds[0] as Build, load, { settings }),
    name,
    against: [THIS_BUILD],
  });
  return hold("in batches of 100, varied", options, [
    variant(THIS_BUILD, standard),
    { ...variant("snowplow", loadOf(events, snowplowRequests), snowplowSettings()), asStored: asTracked },
    variant("100-attributes", standard, wideSettings()),
    variant("bot", loadOf(events, batchRequests, { botShare: 1 / 3 })),
    { ...variant("live-tail", standard), beside: followTail },
  ]);
}

function holdLive(title: string, options: Options, traffic: LiveTraffic): Promise<Rates> {
  const { events, builds } = options;
  const load = { traffic, events, requests: batchRequests(traffic.events(events)) };
  const own = builds.map((build) => backstitch(build, load, { base: liveSettings() }));
  return hold(title, options, [...own, postgresWithLists(load), postgres(load), floor(load)]);
}

function holdStandard(title: string, options: Options, load: Load): Promise<Rates> {
  const own = options.builds.map((build) => backstitch(build, load));
  return hold(title, options, [...own, postgres(load), floor(load)]);
}

function loadOf(events: number, requestsOf: (events: Iterable<string>) => Buffer[], options = {}): Load {
  const traffic = Traffic.ofEvents(events, options);
  return { traffic, events, requests: requestsOf(traffic.events(events, STANDARD_DAYS)) };
}

/** Polls the live tail as the console does. The filter matches nothing, which is the most costly case. */
async function followTail(server: Subject, signal: AbortSignal): Promise<void> {
  while (!signal.aborted)
    await Promise.all([server.get("/api/events?limit=50&containing=nothing"), setTimeout(1000)]);
}

async function hold(title: string, options: Options, contenders: Contender[]): Promise<Rates> {
  const { events, requests } = (contenders[0] as Contender).load;
  const bytes = requests.reduce((total, request) => total + request.length, 0) / events;
  console.log(`\n${whole(events)} events ${title}: ${whole(bytes)} bytes each, ${options.rounds} rounds`);
  const results = await inRounds(options, contenders, (each) => runOnce(options.store, each), rateOf);
  for (const { name, against = [] } of contenders) {
    const runs = results.get(name);
    if (!runs) continue;
    printContender(name, [
      ...costLines(runs),
      `acknowledgement ${spread(runs.flatMap((run) => run.acknowledgements))}`,
      ...ratioLines(results, name, against, "rate", (run) => run.eventsPerSecond),
    ]);
  }
  return new Map([...results].map(([name, runs]) => [name, median(runs, (run) => run.eventsPerSecond)]));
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
