import { defineConfig } from "vitest/config";

const timeouts = { testTimeout: 120_000, hookTimeout: 60_000 };

/** What a user can observe, and the contract that it rests on. It must hold on every store. */
const BEHAVIOUR = ["api", "collector", "durability", "engine", "stores"].map(
  (name) => `test/${name}/**/*.test.ts`,
);

export default defineConfig({
  test: {
    projects: [
      // Needs only Node.
      {
        test: {
          name: "default",
          include: ["src/**/*.test.ts", "test/**/*.test.ts"],
          exclude: ["test/system/**", "test/scale-out/**"],
          ...timeouts,
        },
      },
      // Needs Linux, Chromium, strace and the right to mount a small disk. A missing one fails.
      { test: { name: "system", include: ["test/system/**/*.test.ts"], ...timeouts } },
      // The engine among other servers, with leases and a settling time, on a store that needs only Node.
      {
        test: {
          name: "shared-memory",
          include: ["test/engine/**/*.test.ts"],
          env: { TEST_STORE: "shared-memory" },
          ...timeouts,
        },
      },
      // These need `npm run engines`.
      ...["cassandra", "bigtable"].map((name) => ({
        test: { name, include: BEHAVIOUR, env: { TEST_STORE: name }, ...timeouts, testTimeout: 600_000 },
      })),
      {
        test: {
          name: "scale-out",
          include: ["test/scale-out/**/*.test.ts"],
          ...timeouts,
          testTimeout: 600_000,
        },
      },
    ],
  },
});
