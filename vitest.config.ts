import { defineConfig } from "vitest/config";

const timeouts = { testTimeout: 120_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    projects: [
      // Needs only Node.
      {
        test: {
          name: "default",
          include: ["src/**/*.test.ts", "test/**/*.test.ts"],
          exclude: ["test/system/**"],
          ...timeouts,
        },
      },
      // Needs Linux, Chromium, strace and the right to mount a small disk. A missing one fails.
      { test: { name: "system", include: ["test/system/**/*.test.ts"], ...timeouts } },
    ],
  },
});
