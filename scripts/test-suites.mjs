// Runs suites of tests one after another on the present build. It carries on past a failure, and fails at the end.
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { relative } from "node:path";
import { parseArgs } from "node:util";

const CORES = availableParallelism();
const REPORT = "build/test-report.json";
const LINES_PER_FAILURE = 12;

/** Each suite's Vitest projects, and as many workers as keep the cores busy without starving a server. */
const SUITES = {
  node: { projects: ["default"], workers: CORES + 1 },
  slow: { projects: ["slow", "simulation"], workers: CORES + 1 },
  "shared-memory": { projects: ["shared-memory"], workers: 2 * CORES },
  system: { projects: ["system"], workers: CORES },
  // The databases need their share of the cores. A starved one is too slow for the settling time, and writes fail.
  stores: { projects: ["cassandra", "bigtable"], workers: CORES + 1 },
  "scale-out": { projects: ["scale-out"], workers: CORES },
  "node-failure": { projects: ["node-failure"], workers: 1 },
};

/** What failed in the suite that has just run. It is repeated at the end, since a long log often shows only its end. */
function failures() {
  if (!existsSync(REPORT)) return ["Vitest ended before it wrote its report."];
  const found = JSON.parse(readFileSync(REPORT, "utf8")).testResults.flatMap((file) => {
    const tests = file.assertionResults.filter(({ status }) => status === "failed");
    const causes = tests.map(({ fullName, failureMessages }) => `${fullName}\n${failureMessages.join("\n")}`);
    return [file.message, ...causes].filter(Boolean).map((cause) => `${relative(".", file.name)}: ${cause}`);
  });
  if (found.length === 0)
    return ["No test failed, so look for an unhandled error in the suite's own output."];
  return found.map((text) => text.split("\n", LINES_PER_FAILURE).join("\n"));
}

const { values, positionals } = parseArgs({ options: { full: { type: "boolean" } }, allowPositionals: true });
const unknown = positionals.find((name) => !Object.hasOwn(SUITES, name));
if (unknown) {
  console.error(`There is no suite "${unknown}". The suites are ${Object.keys(SUITES).join(", ")}.`);
  process.exit(1);
}

const seed = process.env.SEED ?? String(values.full ? randomInt(1, 2 ** 31) : 1);
const env = { ...process.env, SEED: seed, ...(values.full && { FULL: "1" }) };
console.log(`SEED=${seed}`);

const results = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(SUITES)) {
  const { projects, workers } = SUITES[name];
  const args = [
    ...projects.map((project) => `--project=${project}`),
    `--maxWorkers=${workers}`,
    ...["--reporter=default", "--reporter=json", `--outputFile.json=${REPORT}`],
  ];
  rmSync(REPORT, { force: true });
  const startedAt = performance.now();
  const { status, signal } = spawnSync(process.execPath, ["node_modules/vitest/vitest.mjs", "run", ...args], {
    env,
    stdio: "inherit",
  });
  if (signal) process.kill(process.pid, signal);
  results.push({
    name,
    hasPassed: status === 0,
    causes: status === 0 ? [] : failures(),
    seconds: Math.round((performance.now() - startedAt) / 1000),
  });
}

for (const { name, causes } of results) for (const cause of causes) console.log(`\n[${name}] ${cause}\n`);
for (const { name, hasPassed, seconds } of results)
  console.log(`${name.padEnd(14)} ${hasPassed ? "passed" : "FAILED"} in ${seconds} s`);
const failed = results.filter(({ hasPassed }) => !hasPassed).map(({ name }) => name);
if (values.full)
  console.log(`To repeat: SEED=${seed} npm run test:full -- ${failed.join(" ")}`.replace(/ -- $/, ""));
process.exitCode = failed.length > 0 ? 1 : 0;
