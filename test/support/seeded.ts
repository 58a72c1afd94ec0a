/** Fixed, so that a run can be repeated. For a longer search: `SEED=7 RUNS=50 npm test`. */
export function seeded(runs: number) {
  return { seed: Number(process.env.SEED ?? 1), numRuns: runs * Number(process.env.RUNS ?? 1) };
}
