import { expect, test } from "vitest";
import { eventTime } from "./event-time.ts";

const RECEIVED_AT = Date.parse("2026-06-01T12:00:00Z");
const iso = (time: number) => new Date(time).toISOString();

test.each([
  ["2026-01-04T09:12:00.250Z", "2026-01-04T09:12:00.250Z"],
  ["2026-01-04T09:12:00.2509+09:00", "2026-01-04T00:12:00.250Z"],
  ["2026-01-04t09:12:00,5-0330", "2026-01-04T12:42:00.500Z"],
  ["2026-01-04 09:12:00", "2026-01-04T09:12:00.000Z"],
  ["20260104T091200Z", "2026-01-04T09:12:00.000Z"],
  ["2026-01-04T24:00", "2026-01-05T00:00:00.000Z"],
  ["2024-02-29", "2024-02-29T00:00:00.000Z"],
  ["19970101", "1997-01-01T00:00:00.000Z"],
  [1_700_000_000.5, "2023-11-14T22:13:20.500Z"],
  ["1700000000500", "2023-11-14T22:13:20.500Z"],
  [1e11, "1973-03-03T09:46:40.000Z"],
])("%j is %s", (timestamp, expected) => {
  expect(iso(eventTime(timestamp, RECEIVED_AT))).toBe(expected);
});

test.each([
  undefined,
  null,
  "",
  0,
  -5,
  "0001-01-01T00:00:00Z",
  "0099-01-01",
  "1970-12-31T23:59:59Z",
  "2030-01-01",
  1e300,
])("%j is the time of arrival", (timestamp) => expect(eventTime(timestamp, RECEIVED_AT)).toBe(RECEIVED_AT));

test.each(["yesterday", "2026-02-29", "2026-13-01", "2026-01-04T25:00", "04/01/2026", "20261301", true, {}])(
  "%j is not a time",
  (timestamp) => expect(() => eventTime(timestamp, RECEIVED_AT)).toThrow("The timestamp is not a time"),
);

test.each([
  { skew: -60_000, restamped: false, shift: 0 },
  { skew: -60_001, restamped: false, shift: -60_001 },
  { skew: 60_000, restamped: true, shift: 0 },
  { skew: 60_001, restamped: true, shift: 60_001 },
  { skew: 60_001, restamped: false, shift: 0 },
  { skew: RECEIVED_AT, restamped: true, shift: 0 },
  { skew: -2e12, restamped: true, shift: 0 },
])("a skew of $skew, restamped $restamped, moves the time by $shift", ({ skew, restamped, shift }) => {
  const stated = RECEIVED_AT - 3_600_000;
  expect(eventTime(stated, RECEIVED_AT, { sentAt: RECEIVED_AT - skew, restamped })).toBe(stated + shift);
});
