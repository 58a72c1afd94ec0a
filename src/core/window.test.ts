import { expect, test } from "vitest";
import { Calendar, type Weekday } from "./calendar.ts";
import { parseWindow } from "./window.ts";

test.each([
  ["this day", "America/New_York", "2026-03-08T12:00Z", "2026-03-08T05:00Z", "2026-03-09T04:00Z"],
  ["previous day", "America/New_York", "2026-11-02T12:00Z", "2026-11-01T04:00Z", "2026-11-02T05:00Z"],
  // Havana's clocks skip midnight in spring, and repeat it in autumn.
  ["this day", "America/Havana", "2026-03-08T12:00Z", "2026-03-08T05:00Z", "2026-03-09T04:00Z"],
  ["this day", "America/Havana", "2026-11-01T12:00Z", "2026-11-01T04:00Z", "2026-11-02T05:00Z"],
  ["previous week", "Asia/Tokyo", "2026-01-04T15:00Z", "2025-12-28T15:00Z", "2026-01-04T15:00Z"],
  ["this week", "UTC", "2026-01-03T10:00Z", "2025-12-28T00:00Z", "2026-01-04T00:00Z", "sunday"],
  ["previous month", "UTC", "2024-03-31T10:00Z", "2024-02-01T00:00Z", "2024-03-01T00:00Z"],
  ["previous quarter", "Asia/Kathmandu", "2026-02-01T00:00Z", "2025-09-30T18:15Z", "2025-12-31T18:15Z"],
  ["this year", "Pacific/Auckland", "2026-12-31T11:00Z", "2026-12-31T11:00Z", "2027-12-31T11:00Z"],
])("%s in %s at %s is %s to %s", (name, zone, now, from, until, weekStarts = "monday") => {
  const window = parseWindow(name, new Calendar(zone, weekStarts as Weekday)).at;
  expect(window(Date.parse(now))).toMatchObject({ from: Date.parse(from), until: Date.parse(until) });
});

test("a rolling window leaves out the instant at its start", () => {
  expect(parseWindow("90s", new Calendar("UTC", "monday")).at(100_000).from).toBe(10_001);
});
