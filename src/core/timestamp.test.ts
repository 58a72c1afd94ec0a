import { expect, test } from "vitest";
import { parseTimestamp } from "./timestamp.ts";

test.each(["1773583200.123", "1773583200123", "1773583200123456", "1773583200123999", "1773583200123456789"])(
  "the epoch number %s is the same time as a number and as text",
  (text) => {
    const time = Date.parse("2026-03-15T14:00:00.123Z");
    expect([parseTimestamp(text), parseTimestamp(Number(text))]).toEqual([time, time]);
  },
);

test("each unit begins where the last one ends", () => {
  expect([1e11, 1e14, 1e17].map(parseTimestamp)).toEqual([1e11, 1e11, 1e11]);
  expect([1e11 - 1, 1e14 - 1, 1e17 - 1e3].map(parseTimestamp)).toEqual([1e14 - 1e3, 1e14 - 1, 1e14 - 1]);
});

test("whole milliseconds that are written as nanoseconds stay exact", () => {
  for (let time = 1773583200000; time < 1773583201000; time++)
    expect(parseTimestamp(`${time}000000`)).toBe(time);
});
