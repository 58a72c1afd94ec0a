import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { measureActing } from "./acting.ts";
import {
  measureBatches,
  measureCold,
  measureLarge,
  measureSingles,
  measureVariants,
  measureVisits,
} from "./contests.ts";
import { measureCosts } from "./costs.ts";
import { measureErasure } from "./erasure.ts";
import { measureGrowth } from "./growth.ts";
import { measureHistory } from "./history.ts";
import { STORES, type StoreType } from "./installation.ts";
import { measureKafka } from "./kafka.ts";
import { buildIn, type Options, OTHER_BUILD, THIS_BUILD } from "./options.ts";
import { measureReads } from "./reads.ts";
import { measureWorkarounds } from "./workarounds.ts";

const { values } = parseArgs({
  options: {
    events: { type: "string" },
    rounds: { type: "string", default: "3" },
    store: { type: "string", default: "embedded" },
    only: { type: "string", multiple: true },
    against: { type: "string" },
    contender: { type: "string", multiple: true, default: [] },
    profile: { type: "string" },
  },
});
const store = values.store as StoreType;
if (!STORES.includes(store)) throw new Error(`--store takes one of: ${STORES.join(", ")}`);
const rounds = wholeNumber("rounds", values.rounds, 1);
const builds = [buildIn(".", THIS_BUILD, values.profile)];
if (values.against) builds.push(buildIn(values.against, OTHER_BUILD, values.profile));
const eventsOr = (usual: number): number =>
  wholeNumber("events", values.events ?? (store === "embedded" ? usual : usual / 10), 10_000);
const sized = (usual: number): Options => ({
  store,
  rounds,
  builds,
  contenders: values.contender,
  events: eventsOr(usual),
});

const USUAL: Record<string, () => Promise<void>> = {
  visits: () => measureVisits(sized(600_000)),
  cold: () => measureCold(sized(600_000)),
  batches: () => measureBatches(sized(1_000_000)),
  singles: () => measureSingles(sized(100_000)),
  large: () => measureLarge(sized(50_000)),
  variants: () => measureVariants(sized(300_000)),
  reads: () => measureReads(store, eventsOr(1_000_000)),
  ...(store !== "embedded" && {
    costs: () => measureCosts(store, eventsOr(1_000_000)),
    kafka: () => measureKafka(store, eventsOr(1_000_000)),
  }),
};
/** These run only when named. */
const LONG: typeof USUAL = {
  acting: () => measureActing(store, eventsOr(3_000_000)),
  history: () => measureHistory(store, eventsOr(10_000_000)),
  growth: () => measureGrowth(store, eventsOr(30_000_000)),
  ...(store === "embedded" && {
    erasure: () => measureErasure(eventsOr(1_000_000)),
    workarounds: () => measureWorkarounds(eventsOr(100_000)),
  }),
};
const parts = { ...USUAL, ...LONG };
const chosen = values.only ?? Object.keys(USUAL);
if (!chosen.every((name) => Object.hasOwn(parts, name)))
  throw new Error(`--only takes one of: ${Object.keys(parts).join(", ")}`);

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, the ${store} store`,
);
for (const name of chosen) await parts[name]?.();

function wholeNumber(option: string, given: string | number, least: number): number {
  if (Number.isInteger(Number(given)) && Number(given) >= least) return Number(given);
  throw new Error(`--${option} takes a whole number, ${least} or more`);
}
