import { expect, test, vi } from "vitest";
import { Times } from "./times.ts";

vi.setSystemTime("2026-06-01");

function read(texts: string[], zone = "UTC", order = undefined) {
  const times = new Times(zone, order);
  for (const [index, text] of texts.entries()) times.survey(text, index + 2);
  times.settle("orders.csv");
  return texts.map((text) => times.read(text)).map((time) => time && new Date(time).toISOString());
}

test.each([
  ...[
    "2024-03-15 14:30",
    "2024-03-15T14:30:00.000",
    "2024/3/15 14:30",
    "2024.03.15 14:30:00",
    "20240315143000",
    "202403151430",
  ],
  ...[
    "15/03/2024 14:30",
    "15.3.24 14.30",
    "3/15/2024 2:30 PM",
    "3/15/24, 2:30:00\u202fpm",
    "2024年3月15日 14:30",
  ],
  ...["15 Mar 2024 14:30", "15-MAR-24 14:30", "March 15th, 2024 at 2:30 p.m.", "45366.6041666667"],
  ...[
    "2024-03-15T05:30:00Z",
    "2024-03-15 06:30:00 +01:00",
    "Fri, 15 Mar 2024 05:30:00 GMT",
    "3/15/2024 0:30 -0500",
  ],
  ...["1710480600", "1710480600000"],
])("%s is half past two in Tokyo", (text) => {
  expect(read([text], "Asia/Tokyo")).toEqual(["2024-03-15T05:30:00.000Z"]);
});

test.each([
  "soon",
  "2024-02-30",
  "31/02/2024",
  "15/03/2024 25:00",
  "15 Foo 2024",
  "3/15/2024 2:30 PST",
  "42",
  "240315143000",
  "3/15",
])("%s is no time", (text) => expect(read([text])).toEqual([undefined]));

test("a bare date is midnight in the zone, and 12 AM is too", () => {
  expect(new Set(read(["19970115", "1997-01-15", "1/15/97 12:00 AM"], "America/New_York"))).toEqual(
    new Set(["1997-01-15T05:00:00.000Z"]),
  );
});

test("daylight saving: a time that comes twice is the earlier, and a skipped one moves on", () => {
  const texts = [
    "2024-03-31 01:59",
    "2024-03-31 02:30",
    "2024-03-31 03:00",
    "2024-10-27 02:30",
    "2024-10-27 03:00",
  ];
  expect(read(texts, "Europe/Berlin").map((time) => time.slice(11, 16))).toEqual([
    ...["00:59", "01:30", "01:00", "00:30", "02:00"],
  ]);
});

test("a later date, or the option, settles an earlier one", () => {
  expect(read(["01/02/2024", "13/02/2024"])[0]).toMatch(/^2024-02-01/);
  expect(read(["01/02/2024", "02/13/2024"])[0]).toMatch(/^2024-01-02/);
  expect(read(["01/02/2024", "13/02/2024"], "UTC", "month-first")).toEqual([
    "2024-01-02T00:00:00.000Z",
    undefined,
  ]);
  expect(read(["02/02/2024"])[0]).toMatch(/^2024-02-02/);
});

test("a year of two digits is last, unless the dates are likelier with it first", () => {
  const yearFirst = ["26/03/15", "26/04/02", "25/12/01"];
  for (const texts of [yearFirst, ["26/03/31"], ["99/12/01"], ["26/03/30", "26/03/31", "27/01/05"]])
    expect(() => read(texts)).toThrow(/on line 2 .* --date-order year-first/);
  expect(read(yearFirst, "UTC", "year-first")[0]).toMatch(/^2026-03-15/);
  expect(read(["26-Mar-15"], "UTC", "year-first")[0]).toMatch(/^2026-03-15/);
  expect(read(yearFirst, "UTC", "day-first")[0]).toMatch(/^2015-03-26/);
  for (const texts of [
    ["15/03/26", "31/12/25"],
    ["15.3.26", "1.4.26"],
    ["15.03.26"],
    ["03/15/26"],
    ["15-Mar-26"],
  ])
    expect(read(texts)[0]).toMatch(/^2026-03-15/);
});

test("dates that settle nothing, or disagree, are refused", () => {
  expect(() => read(["02/02/2024", "01/02/2024"])).toThrow(/"01\/02\/2024" on line 3 .* --date-order/);
  expect(() => read(["01/02/2024", "13/02/2024", "02/13/2024"])).toThrow(
    /line 3 is day-first, but .* line 4 is month/,
  );
});
