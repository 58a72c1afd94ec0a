import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { measureActing } from "./acting.ts";
import { measureBatches, measureLarge, measureSingles, measureVariants } from "./contests.ts";
import { measureCosts } from "./costs.ts";
import { measureErasure } from "./erasure.ts";
import { measureGrowth } from "./growth.ts";
import { measureHistory } from "./history.ts";
import { STORES, type StoreType } from "./installation.ts";
import { measureKafka } from "./kafka.ts";
import { measureReads } from "./reads.ts";
import { measureWorkarounds } from "./workarounds.ts";

const { values } = parseArgs({
  options: {
    events: { type: "string" },
    rounds: { type: "string", default: "3" },
    store: { type: "string", default: "embedded" },
    only: { type: "string", multiple: true },
  },
});
const store = values.store as StoreType;
if (!STORES.includes(store)) throw new Error(`--store takes one of: ${STORES.join(", ")}`);
const rounds = wholeNumber("rounds", values.rounds, 1);
const eventsOr = (usual: number): number =>
  wholeNumber("events", values.events ?? (store === "embedded" ? usual : usual / 10), 10_000);
const contest = { store, rounds, events: eventsOr(1_000_000) };

const USUAL: Record<string, () => Promise<void>> = {
  batches: () => measureBatches(contest),
  singles: () => measureSingles(contest),
  large: () => measureLarge(contest),
  variants: () => measureVariants(contest),
  reads: () => measureReads(store, contest.events),
  ...(store !== "embedded" && {
    costs: () => measureCosts(store, contest.events),
    kafka: () => measureKafka(store, contest.events),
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
