import { expect, test } from "vitest";
import { DEFAULT_TUNING } from "../../src/engine/profiles/rollups/advance-rollup.ts";
import { Harness, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";

const HOUR_MS = 3_600_000;

const attributes = {
  spend: { aggregate: "sum", of: "properties.total", once_per: "properties.order_id" },
  orders_365d: { aggregate: "count", window: "365d" },
  sessions: { aggregate: "sessions", window: "previous week" },
  latest: { aggregate: "list", of: "properties.order_id", limit: 2 },
};

const order = (number: number, timestamp: number) => ({
  ...{ type: "track", event: "Order", userId: "A", messageId: `m${number}`, timestamp },
  properties: { order_id: number, total: 0.1 },
});

/** One order an hour, up to now. */
async function withOrders(count: number, config = { attributes }) {
  const store = new MemoryStore();
  const harness = await Harness.start(config, store, DEFAULT_TUNING);
  await harness.send(
    Array.from({ length: count }, (_, index) => order(index, harness.now - (count - index) * HOUR_MS)),
  );
  await harness.settle();
  const charactersRead = async () => {
    store.reads.characters = 0;
    await harness.profile("user_id:A");
    return store.reads.characters;
  };
  return { harness, store, charactersRead };
}

test("twenty times the history does not make a read twice as large", async () => {
  const sizes = [];
  for (const count of [1000, 20_000]) {
    const { harness, charactersRead } = await withOrders(count);
    // The same order again, earlier and from a cookie, so the rolled-up copy must be found and left out.
    await harness.send([
      { ...order(500, 1e12), userId: null, anonymousId: "c", properties: { order_id: 500, total: 5.1 } },
      { ...order(count, harness.now), anonymousId: "c" },
    ]);
    expect((await harness.profile("user_id:A"))?.attributes).toEqual({
      spend: (count + 1 + 50) / 10,
      orders_365d: Math.min(count + 1, 365 * 24),
      sessions: 7 * 24,
      latest: [count, count - 1],
    });
    sizes.push(await charactersRead());
  }
  expect(sizes[1]).toBeLessThan(sizes[0] * 2);
});

test("a changed definition is right at once, and quick again when the backlog is done", async () => {
  const { harness, store, charactersRead } = await withOrders(3000);
  const quick = await charactersRead();
  const nodesBefore = (await rowsOf(store, "nodes")).length;

  await harness.restart({ attributes: { orders_365d: { aggregate: "count", window: "2d" } } });
  expect(await harness.engine.worker.backlog()).toBeGreaterThan(0);
  expect((await harness.profile("user_id:A"))?.attributes).toEqual({ orders_365d: 47 });

  await harness.restart({ attributes: { orders_365d: { aggregate: "count", window: "3d" } } });
  await harness.settle();
  expect(await charactersRead()).toBeLessThan(quick);
  expect((await harness.profile("user_id:A"))?.attributes).toEqual({ orders_365d: 71 });
  await harness.engine.stop();
  expect((await rowsOf(store, "nodes")).length).toBeLessThan(nodesBefore / 2);
});

test("replaced nodes and finished work are deleted", async () => {
  const { harness, store } = await withOrders(0, { attributes: {} });
  for (let round = 0; round < 30; round++) {
    await harness.send(
      Array.from({ length: 64 }, (_, index) => order(round * 64 + index, harness.now + index - 64)),
    );
    await harness.settle();
    harness.now += HOUR_MS;
  }
  await harness.engine.stop();
  // 30 full leaves, under two or three branches.
  expect((await rowsOf(store, "nodes")).length).toBeLessThanOrEqual(33);
  expect(await rowsOf(store, "work")).toEqual([]);
});

test("a rollup that has lost its nodes is read around, and made again", async () => {
  const { harness, store, charactersRead } = await withOrders(3000);
  const before = await harness.profile("user_id:A");
  const quick = await charactersRead();
  await store.deleteRange({ table: "nodes", partition: String(before?.id) });
  expect(await harness.profile("user_id:A")).toEqual(before);
  await harness.settle();
  expect(await charactersRead()).toBe(quick);
});

test("work left by a crash is taken up", async () => {
  const harness = await Harness.start({ attributes }, new MemoryStore(), DEFAULT_TUNING);
  for (let number = 0; number < 200; number++) await harness.send([order(number, harness.now)]);
  await harness.restart({ attributes });
  await harness.settle();
  expect(await rowsOf(harness.store, "seen")).toHaveLength(200);
});

test("the 1,000 traits set most recently count, across devices and rollups", async () => {
  const harness = await Harness.start();
  const identify = (who: object, from: number, timestamp: number) => ({
    ...{ type: "identify", ...who, timestamp },
    traits: Object.fromEntries(Array.from({ length: 400 }, (_, index) => [`k${from + index}`, timestamp])),
  });
  await harness.send([
    identify({ userId: "A", anonymousId: "c" }, 1000, 1e12),
    identify({ userId: "A" }, 3000, 1e12 + 2),
  ]);
  await harness.settle();
  await harness.send([identify({ anonymousId: "c" }, 2000, 1e12 + 1)]);
  const keys = Object.keys((await harness.profile("user_id:A"))?.traits ?? {});
  expect([keys.length, keys[199], keys[200]]).toEqual([1000, "k1199", "k2000"]);
});
