import { IS_FULL } from "./scale.ts";

/** Fixed, so that a run can be repeated. For a longer search: `SEED=7 RUNS=50 npm test`. */
export function seeded(runs: number) {
  return { seed: Number(process.env.SEED ?? 1), numRuns: runs * Number(process.env.RUNS ?? 1) };
}

/**
 * How many times to run a property that drives a whole engine. The full matrix makes `runs` on the embedded store,
 * and `npm test` an eighth of them. Cassandra and Bigtable are far slower, and always make `fewest`.
 */
export function engineRuns(runs: number, fewest = 1) {
  const store = process.env.TEST_STORE ?? "embedded";
  const eighth = Math.max(Math.ceil(runs / 8), fewest);
  if (store === "embedded") return IS_FULL ? runs : eighth;
  return store === "shared-memory" && IS_FULL ? eighth : fewest;
}
