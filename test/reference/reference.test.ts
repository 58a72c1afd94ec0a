import { describe, expect, test } from "vitest";
import { evaluate } from "./expressions.ts";
import { type Config, Reference } from "./reference.ts";
import type { AttributeConfig, Json } from "./types.ts";
import { field } from "./values.ts";
import { READ_AT, workedCases } from "./worked-cases.ts";

const namespace = "3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71";
const NOW = Date.parse("2026-03-09T12:00:00Z");
const MINUTE_MS = 60_000;

function referenceWith(config: Partial<Config> = {}): Reference {
  return new Reference({ ...config, identity: { ...config.identity, namespace } });
}

/** Each event is a track by user 42 a minute ago, unless it says otherwise. */
function given(events: object[], config: Partial<Config> = {}): Reference {
  const reference = referenceWith(config);
  const defaults = { type: "track", event: "Order", userId: 42, timestamp: NOW - MINUTE_MS };
  reference.receive(
    { batch: events.map((event, i) => ({ ...defaults, messageId: `m${i}`, ...event })) },
    NOW,
  );
  return reference;
}

function figure(attribute: AttributeConfig, events: object[], config: Partial<Config> = {}) {
  const reference = given(events, { ...config, attributes: { figure: attribute } });
  return reference.profile("user_id:42", NOW)?.attributes.figure;
}

describe("worked cases", () => {
  test.each(workedCases)("$name", async ({ config, requests, check }) => {
    const reversed = [...requests].reverse();
    for (const order of [requests, reversed, [...reversed, ...requests]]) {
      const reference = referenceWith(config);
      for (const { batch, receivedAt } of order) reference.receive({ batch }, receivedAt);
      await check(async (ref) => reference.profile(ref, READ_AT));
    }
  });
});

describe("events", () => {
  const browser = { context: { library: { name: "analytics.js" } } };
  const ten = "2026-03-09T10:00:00Z";

  test.each([
    [{ timestamp: "19970101" }, "1997-01-01T00:00:00.000Z"],
    [{ timestamp: "2026-03-09T10:00:00.1239+09:00" }, "2026-03-09T01:00:00.123Z"],
    [{ timestamp: 1_700_000_000 }, "2023-11-14T22:13:20.000Z"],
    [{ timestamp: 0 }, "2026-03-09T12:00:00.000Z"],
    [{ timestamp: "2030-01-01" }, "2026-03-09T12:00:00.000Z"],
    [{ timestamp: "2026-02-30" }, undefined],
    [{ timestamp: ten, sentAt: "2026-03-09T13:00:00Z" }, "2026-03-09T09:00:00.000Z"],
    [{ timestamp: ten, sentAt: "2026-03-09T11:00:00Z" }, "2026-03-09T10:00:00.000Z"],
    [{ timestamp: ten, sentAt: "2026-03-09T11:00:00Z", ...browser }, "2026-03-09T11:00:00.000Z"],
    [{ timestamp: ten, originalTimestamp: ten, sentAt: "2026-03-09T13:00:00Z" }, "2026-03-09T10:00:00.000Z"],
  ])("%j happened at %s", (event, time) => {
    expect(given([event]).events("user_id:42")?.[0]?.time).toBe(time);
  });

  test("bad and excluded events are dropped", () => {
    const events = [{}, { event: "" }, { userId: "'N/A'" }, { userId: 2 ** 60 }, { event: "Ping" }, {}];
    const reference = given(events, { exclude: 'event == "Ping"' });
    expect(reference.events("user_id:42")?.map(({ id }) => id)).toEqual(["m5", "m0"]);
    expect(reference.profiles(NOW)).toHaveLength(1);
  });
});

describe("identity", () => {
  test("a known person's id is the key of their account, whatever their devices", () => {
    for (const events of [[{}], [{ anonymousId: "c" }, { anonymousId: "k" }]]) {
      expect(given(events).profile("user_id:42", NOW)?.id).toBe("048b6c51-ff0c-5055-ac25-1a653a8b541f");
    }
  });

  test("the email in the context counts only when nothing else does", () => {
    const context = { traits: { email: " E@example.com" } };
    const profile = given([{ context }, { context, userId: null }]).profile("email:e@example.com", NOW);
    expect(profile?.identifiers).toEqual([{ type: "email", value: "e@example.com", shared: false }]);
  });

  test.each([
    [100, 1],
    [101, 100],
  ])("a cluster of %i identifiers makes %i profiles", (size, profiles) => {
    const chain = Array.from({ length: size - 1 }, (_, i) => ({
      type: "alias",
      userId: null,
      anonymousId: `c${1000 + i}`,
      previousId: `c${1001 + i}`,
    }));
    expect(given(chain).profiles(NOW)).toHaveLength(profiles);
  });
});

describe("attributes", () => {
  test.each<[AttributeConfig, Json[], Json]>([
    [{ aggregate: "sum" }, [0.1, "0.2", "x", null, 1e15], 0.3],
    [{ aggregate: "sum" }, [2.55 * 6, -5e-10], 15.299999999],
    [{ aggregate: "avg" }, [1, 1, 2], 4 / 3],
    [{ aggregate: "min" }, ["-3", 2], -3],
    [{ aggregate: "max" }, [true], null],
    [{ aggregate: "last" }, [1, { a: 1 }, null], { a: 1 }],
    [{ aggregate: "distinct" }, [42, "42", "042", true, "true"], 4],
    [{ aggregate: "list", unique: true }, [42, "a", "42"], ["42", "a"]],
    [{ aggregate: "list", unique: true, order: "oldest" }, [42, "a", "42"], [42, "a"]],
    [{ aggregate: "top", limit: 2 }, [42, "42", "a", "b"], ["42", "b"]],
    [{ aggregate: "sum", each: "properties.x", where: "item > 1", of: "item" }, [[1, 2], [3], 4], 5],
    [{ aggregate: "max", of: "time" }, [1], "2026-03-09T11:59:00.000Z"],
  ])("%j of %j is %j", (attribute, values, expected) => {
    const events = values.map((x) => ({ properties: { x } }));
    expect(figure({ of: "properties.x", ...attribute }, events)).toEqual(expected);
  });

  // New York's clocks went forward on Sunday 8 March, which had 23 hours.
  test.each([
    ["8h", "monday", 0],
    ["481m", "monday", 2],
    ["this day", "monday", 1],
    ["previous day", "monday", 2],
    ["this week", "monday", 1],
    ["this week", "sunday", 3],
    ["previous quarter", "monday", 0],
  ])("%s, with weeks from %s, holds %i events", (window, week_starts, count) => {
    const times = ["08T04:59:59.999", "08T05:00:00", "09T03:59:59.999", "09T04:00:00"];
    const events = times.map((time) => ({ timestamp: `2026-03-${time}Z` }));
    const config = { timezone: "America/New_York", week_starts };
    expect(figure({ aggregate: "count", window }, events, config)).toBe(count);
  });

  test("once_per comes before the window", () => {
    const events = [{ properties: { id: 7 }, timestamp: "2026-01-01" }, { properties: { id: "7" } }, {}, {}];
    expect(figure({ aggregate: "count", once_per: "properties.id", window: "1d" }, events)).toBe(2);
  });

  test("a funnel takes its best start, and each step needs its own event", () => {
    const steps = [{ event: "A" }, { event: "B" }, { event: "B" }];
    const events = Object.entries({ 50: "A", 30: "A", 20: "B", 19: "B" }).map(([minutesAgo, event]) => ({
      event,
      timestamp: NOW - Number(minutesAgo) * MINUTE_MS,
    }));
    expect(figure({ aggregate: "funnel", steps, within: "10m" }, events)).toBe(2);
  });

  test("values and audiences follow a read at an earlier time", () => {
    const events = [
      { type: "identify", traits: { member: true }, timestamp: "2026-03-01" },
      { type: "identify", traits: { member: null } },
    ];
    const reference = given(events, {
      attributes: { score: { value: "visits * 10" }, visits: { aggregate: "count" } },
      audiences: { members: "traits.member", regulars: "score > 10" },
    });
    const read = (at?: string) => reference.profile("user_id:42", NOW, at ? Date.parse(at) : undefined);
    expect(read()).toMatchObject({ attributes: { score: 20 }, audiences: ["regulars"] });
    expect(read("2026-03-01")).toMatchObject({ attributes: { score: 10 }, audiences: ["members"] });
    expect(read("2026-02-28")).toBeUndefined();
  });

  test("a removed trait takes one of the 1,000 places", () => {
    const many = Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`k${1000 + i}`, i]));
    const events = [many, { gone: null }].map((traits) => ({ type: "identify", traits }));
    const keys = Object.keys(given(events).profile("user_id:42", NOW)?.traits ?? {});
    expect([keys.length, keys.at(-1)]).toEqual([999, "k1998"]);
  });
});

describe("expressions", () => {
  const names = { p: { nothing: null, tags: ["a", "b"] } };

  test.each<[string, Json]>([
    ["0.1 + 0.2", 0.3],
    ["2 / -3", -0.666666666666667],
    ["-7 % 2", -1],
    ["1 / 0", null],
    ["-0", 0],
    ['"1" + "2"', "12"],
    ['"a" + "2"', "a2"],
    ['"10" > 9', true],
    ['"10" > "9"', false],
    ['2 in ["2"]', true],
    ["p.missing.deeper + 1", null],
    ["p.missing <= p.missing", false],
    ["!p.missing", true],
    ["p.constructor", null],
    ["has(p.nothing)", true],
    ["p.missing.all(x, true)", false],
    ['p.tags.filter(x, x.matches("(?i)^B")).map(x, size(x))', [1]],
  ])("%s is %j", (text, expected) => {
    expect(evaluate(text, (name) => field(names, name))).toEqual(expected);
  });
});
