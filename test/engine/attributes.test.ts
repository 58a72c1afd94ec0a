import { expect, test } from "vitest";
import { DEFAULT_TUNING } from "../../src/engine/profiles/rollups/advance-rollup.ts";
import { Harness, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";

const track = (fields: object) => ({ type: "track", event: "Order", userId: "A", ...fields });

test("an attribute that gives a time is a time to other expressions", async () => {
  const harness = await Harness.start({
    attributes: {
      first: { aggregate: "first", of: "time" },
      last: { aggregate: "max", of: "time" },
      days: { value: '(last - first) / duration("1d")' },
      renewal: { value: 'last + duration("7d")' },
    },
    audiences: {
      recent: 'last > "2026-01-02" && renewal > timestamp("2026-01-09")',
      early: 'first < "2026-01-01T09:00:00+09:00"',
      january: 'first.startsWith("2026-01")',
    },
  });
  await harness.send([track({ timestamp: "2026-01-01" }), track({ timestamp: "2026-01-03T12:00Z" })]);
  expect(await harness.profile("user_id:A")).toMatchObject({
    attributes: { first: "2026-01-01T00:00:00.000Z", days: 2.5, renewal: "2026-01-10T12:00:00.000Z" },
    audiences: ["recent", "january"],
  });
});

test("each takes every item, but no more than 4 MB of values from one event", async () => {
  const each = "properties.items";
  const harness = await Harness.start({
    attributes: {
      items: { each, aggregate: "distinct", of: "item" },
      padded: { each, aggregate: "distinct", of: "string(item) + properties.padding" },
    },
  });
  const items = Array.from({ length: 20_000 }, (_, index) => index);
  await harness.send([track({ properties: { items, padding: "x".repeat(2 ** 17) } })]);
  expect((await harness.profile("user_id:A"))?.attributes).toEqual({ items: 20_000, padded: 32 });
});

test("huge traits stop a rollup growing, and are still read whole", async () => {
  const harness = await Harness.start({}, new MemoryStore(), DEFAULT_TUNING);
  const value = "x".repeat(500_000);
  await harness.send(
    Array.from({ length: 120 }, (_, key) => ({ type: "identify", userId: "A", traits: { [key]: value } })),
  );
  await harness.settle();
  const [head] = await rowsOf(harness.store, "rollups");
  expect(head.value.length).toBeLessThan(40_000_000);
  expect(Object.keys((await harness.profile("user_id:A"))?.traits ?? {})).toHaveLength(120);
});
