import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import {
  measureBatches,
  measureCold,
  measureLarge,
  measureSingles,
  measureVariants,
  measureVisits,
} from "./contests.ts";
import { measureCosts } from "./costs.ts";
import { measureEntities } from "./entities.ts";
import { measureErasure } from "./erasure.ts";
import { GROWTH_LOADS, measureGrowth } from "./growth.ts";
import { measureHistory } from "./history.ts";
import { measureImport } from "./import.ts";
import { STORES } from "./installation.ts";
import { measureKafka } from "./kafka.ts";
import { measureLatency, SCENARIOS } from "./latency/latency.ts";
import { measureTimers } from "./latency/timers.ts";
import { type Build, buildIn, type Options, OTHER_BUILD, THIS_BUILD } from "./options.ts";
import { measureQueries } from "./query.ts";
import { measureReads } from "./reads.ts";
import { measureWorkarounds } from "./workarounds.ts";

const LIVE_EVENTS = 600_000;
const LEAST_EVENTS = 10_000;

const { values } = parseArgs({
  options: {
    only: { type: "string", multiple: true },
    events: { type: "string" },
    rounds: { type: "string" },
    store: { type: "string", default: "embedded" },
    against: { type: "string" },
    contender: { type: "string", multiple: true, default: [] },
    profile: { type: "string" },
    load: { type: "string", default: "batches" },
    scenario: { type: "string", multiple: true },
    rate: { type: "string" },
    seconds: { type: "string", default: "10" },
  },
});
const store = oneOf("store", values.store, STORES);
const load = oneOf("load", values.load, GROWTH_LOADS);
const allScenarios = Object.keys(SCENARIOS) as (keyof typeof SCENARIOS)[];
const scenarios = values.scenario?.map((name) => oneOf("scenario", name, allScenarios)) ?? allScenarios;
const seconds = wholeNumber("seconds", values.seconds, 1);
const givenRate = values.rate === undefined ? undefined : wholeNumber("rate", values.rate, 100);
const builds = [buildIn(".", THIS_BUILD, values.profile)];
if (values.against) builds.push(buildIn(values.against, OTHER_BUILD, values.profile));

/** Each contender's events a second, once the visits load has been measured. */
let visitsRates = new Map<string, number>();

const USUAL: Record<string, () => Promise<unknown>> = {
  visits: async () => {
    visitsRates = await measureVisits(sized(LIVE_EVENTS));
  },
  cold: () => measureCold(sized(LIVE_EVENTS)),
  batches: () => measureBatches(sized(1_000_000)),
  singles: () => measureSingles(sized(100_000)),
  import: () => measureImport(sized(1_000_000)),
  latency: () => measureLatency({ ...sized(100_000), seconds, rateFor }, scenarios),
  large: () => measureLarge(sized(50_000)),
  variants: () => measureVariants(sized(300_000)),
  reads: () => measureReads(store),
  ...(store !== "embedded" && {
    costs: () => measureCosts(store, eventsOr(1_000_000)),
    kafka: () => measureKafka(sized(1_000_000)),
  }),
};
/** These run only when named. */
const LONG: typeof USUAL = {
  timers: () => measureTimers(store, eventsOr(3_000_000)),
  history: () => measureHistory(store, eventsOr(10_000_000)),
  query: () => measureQueries(store, eventsOr(1_000_000)),
  entities: () => measureEntities(sized(LIVE_EVENTS), store === "embedded" ? 1_000_000 : 100_000),
  growth: () => measureGrowth(sized(30_000_000, 1), load),
  ...(store === "embedded" && {
    erasure: () => measureErasure(eventsOr(1_000_000)),
    workarounds: () => measureWorkarounds(eventsOr(100_000)),
  }),
};
const parts = { ...USUAL, ...LONG };
const names = values.only?.map((name) => oneOf("only", name, Object.keys(parts))) ?? Object.keys(USUAL);

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, the ${store} store`,
);
for (const name of names) await parts[name]?.();

/** Half of the build's own rate on the visits load, which is measured now if it has not been yet. */
async function rateFor({ name }: Build): Promise<number> {
  if (givenRate) return givenRate;
  if (!visitsRates.has(name)) {
    const measured = await measureVisits({ ...sized(LIVE_EVENTS), rounds: 1, contenders: [name] });
    visitsRates = new Map([...visitsRates, ...measured]);
  }
  return Number(visitsRates.get(name)) / 2;
}

function sized(usualEvents: number, usualRounds = 3): Options {
  const rounds = wholeNumber("rounds", values.rounds ?? usualRounds, 1);
  return { store, builds, rounds, contenders: values.contender, events: eventsOr(usualEvents) };
}

/** A shared store is slower, so it gets a tenth of the usual events. */
function eventsOr(usual: number): number {
  const fitting = store === "embedded" ? usual : Math.max(usual / 10, LEAST_EVENTS);
  return wholeNumber("events", values.events ?? fitting, LEAST_EVENTS);
}

function oneOf<Name extends string>(option: string, given: string, allowed: readonly Name[]): Name {
  if (allowed.includes(given as Name)) return given as Name;
  throw new Error(`--${option} takes one of: ${allowed.join(", ")}`);
}

function wholeNumber(option: string, given: string | number, least: number): number {
  if (Number.isInteger(Number(given)) && Number(given) >= least) return Number(given);
  throw new Error(`--${option} takes a whole number, ${least} or more`);
}
