import { expect, test } from "vitest";
import { progressLine } from "./progress.ts";

test("progress gives the rate and the time left", () => {
  expect(progressLine("Importing", 2_500_000, 0.25, 100)).toBe(
    "Importing: 25%, 2,500,000 rows, 25,000 a second, 5 min left",
  );
});
