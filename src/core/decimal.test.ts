import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../test/support/seeded.ts";
import { mean, toBillionths, toDouble } from "./decimal.ts";

test.each([
  [0.1, 100_000_000n],
  [2.55 * 6, 15_300_000_000n],
  ["-3", -3_000_000_000n],
  ["1.0E7", 10_000_000_000_000_000n],
  [0.0000000005, 1n],
  [-0.0000000005, -1n],
  [4e-10, 0n],
  ["123456789.1234565", 123_456_789_123_457_000n],
  [999_999_999_999_999, 999_999_999_999_999_000_000_000n],
  ["0e999", 0n],
])("%j is %s billionths", (value, expected) => {
  expect(toBillionths(value)).toBe(expected);
});

test.each([1e15, -1e15, "999999999999999.5", "1e999", "", ".", " 1", "1,000", "0x10", "NaN", true, null])(
  "%j is skipped",
  (value) => expect(toBillionths(value)).toBeUndefined(),
);

test("a number and its text are the same amount", () => {
  const number = fc.oneof(
    fc.double({ noNaN: true }),
    fc.maxSafeInteger().map((cents) => cents / 100),
    fc.integer().map((cents) => cents / 100),
  );
  fc.assert(
    fc.property(number, (value) => toBillionths(value) === toBillionths(String(value))),
    seeded(2000),
  );
});

test("sums and means round once, at the end", () => {
  expect(toDouble(100_000_000n + 200_000_000n)).toBe(0.3);
  expect(mean(300_000_000n, 3)).toBe(0.1);
  expect(mean(-1_000_000_000n, 3)).toBe(-1 / 3);
});
