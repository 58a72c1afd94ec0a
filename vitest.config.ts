import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { IS_FULL } from "./test/support/scale.ts";

// docs/testing.md says what each project is for, and which command runs it.

/** What a user can observe, and the contract that it rests on. It must hold on every store. */
const BEHAVIOUR = ["api", "collector", "durability", "engine", "stores"].map(
  (name) => `test/${name}/**/*.test.ts`,
);

/** The part of it that depends most on how a store orders, deletes and compares rows. */
const STORE_DEPENDENT = [
  "test/{stores,durability}/**/*.test.ts",
  "test/engine/{operator,syncs,consent,entities}.test.ts",
  "test/api/{backup,changes,corrections,decide,erasure}.test.ts",
];

/** These kill or restart many servers, or load real SDKs and data sets, so `npm test` leaves them to `test:slow`. */
const SLOW = [
  "test/durability/**/*.test.ts",
  "test/api/{backup,backup-webhooks,duckdb}.test.ts",
  "test/collector/{node-sdks,real-data}.test.ts",
];

const NODE_FAILURE = "test/scale-out/node-failure.test.ts";

const MINUTE = 60_000;

function project(name: string, include: string[], more = {}) {
  const patience = {
    testTimeout: 10 * MINUTE,
    hookTimeout: MINUTE,
    expect: { poll: { timeout: MINUTE / 2 } },
  };
  // Files share a worker's modules, since loading them again would take longer than most files' tests.
  const shared = { isolate: false, setupFiles: "test/support/after-each-file.ts" };
  // Property tests make much short-lived garbage, which a larger young generation collects for less.
  const execArgv = ["--max-semi-space-size=64"];
  return { test: { name, include, execArgv, ...shared, ...patience, ...more } };
}

const quickCli = { globalSetup: "test/support/quick-cli.ts" };

export default defineConfig({
  test: {
    // Tests wait for servers and disks, so one worker for each core would leave some idle.
    maxWorkers: availableParallelism() + 1,
    projects: [
      // These need only Node.
      project("default", ["src/**/*.test.ts", "test/**/*.test.ts"], {
        exclude: ["test/{scale-out,simulation,system}/**", ...SLOW],
        testTimeout: (IS_FULL ? 10 : 2) * MINUTE,
        ...quickCli,
      }),
      project("slow", SLOW, quickCli),
      // It replaces the clocks and timers for good, so its files share nothing.
      project("simulation", ["test/simulation/**/*.test.ts"], { isolate: true, setupFiles: [] }),
      project("shared-memory", ["test/engine/**/*.test.ts"], { env: { TEST_STORE: "shared-memory" } }),
      // Needs Linux, Chromium, strace and the right to mount a small disk. A missing one fails.
      project("system", ["test/system/**/*.test.ts"], { isolate: true, testTimeout: 2 * MINUTE }),
      // These need `npm run engines`.
      ...["cassandra", "bigtable"].map((name) =>
        project(name, IS_FULL ? BEHAVIOUR : STORE_DEPENDENT, { env: { TEST_STORE: name }, ...quickCli }),
      ),
      project("scale-out", ["test/scale-out/**/*.test.ts"], { exclude: [NODE_FAILURE], ...quickCli }),
      // It starts three Cassandra nodes of its own.
      project("node-failure", [NODE_FAILURE]),
    ],
  },
});
