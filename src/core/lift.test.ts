import { expect, test } from "vitest";
import { liftOf } from "./lift.ts";

const arm = (converted: number, people: number) => ({ converted, people });

// The worked examples of Newcombe's 1998 paper on the difference between independent proportions, method 10.
test.each([
  [arm(56, 70), arm(48, 80), 0.0524, 0.3339],
  [arm(9, 10), arm(3, 10), 0.1705, 0.809],
  [arm(5, 56), arm(0, 29), -0.0381, 0.1926],
  [arm(0, 10), arm(0, 20), -0.1611, 0.2775],
  [arm(10, 10), arm(0, 20), 0.6791, 1],
])("%o against %o", (treated, heldOut, low, high) => {
  expect(liftOf(treated, heldOut)).toMatchObject({
    low: expect.closeTo(low, 4),
    high: expect.closeTo(high, 4),
  });
});

test("an empty arm gives no lift", () => {
  expect(liftOf(arm(1, 2), arm(0, 0))).toBeNull();
});
