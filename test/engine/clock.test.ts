import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { openEngine } from "../../src/engine/engine.ts";
import { decodeRow } from "../../src/engine/storage/event-rows.ts";
import { readAnchorRules } from "../../src/engine/storage/installation.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { rowsOf } from "../support/harness.ts";
import { changesOf } from "../support/memberships.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { track } from "../support/messages.ts";
import { DAY, HOUR, MINUTE } from "../support/stage.ts";

// These jumps reach the engine: they last longer than the server ignores one, or it starts during one.

const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };
const config = compileConfig({
  retention: "30d",
  attributes: { orders: { event: "Order", aggregate: "count", window: "30m" } },
  audiences: { recent: "orders > 0" },
  actions: {
    daily: { on: { event: "Visited" }, cap: { count: 1, window: "1d" }, webhook },
    tell: { on: { event: "Paid" }, webhook },
  },
});

async function start() {
  const shop = {
    store: new MemoryStore(),
    engine: undefined,
    uptime: 0,
    /** How far ahead the clock is. */
    jump: 0,
    isReceiverDown: false,
    delivered: 0,
    warnings: [],
    now: () => Date.parse("2026-03-11T12:00:00Z") + shop.uptime + shop.jump,
    async restart() {
      shop.engine = await openEngine(shop.store, config, shop.now, {
        uptime: () => shop.uptime,
        warn: (message) => shop.warnings.push(message),
        sendWebhook: async () => (shop.isReceiverDown ? { error: "It is down." } : void shop.delivered++),
      });
    },
    async run(ms = 10) {
      shop.uptime += ms;
      for (let steps = 0; steps < 4 || (await shop.engine.worker.backlog()) > 0; steps++) {
        expect(steps, "The backlog does not clear").toBeLessThan(200);
        shop.uptime += 20;
        await shop.engine.worker.step();
      }
    },
    send(who: string | object, event = "Order") {
      const receivedAt = shop.now();
      const arrivals = segmentBatch({ batch: [track(who, event)] }, { receivedAt, source: "default" });
      return shop.engine.ingest.receive(arrivals, receivedAt).then(() => shop.run());
    },
    erase: (userId: string) => shop.engine.erase(`user_id:${userId}`),
    eventCount: async (userId: string) => (await shop.engine.profiles.read(`user_id:${userId}`))?.eventCount,
  };
  await shop.restart();
  return shop;
}

test.each([false, true])(
  "a year's jump deletes nothing, and the lists recover (with restarts: %s)",
  async (restarts) => {
    const shop = await start();
    await shop.send("ann");
    for (const jump of [365 * DAY, 0]) {
      shop.jump = jump;
      if (restarts) await shop.restart();
      await shop.run(10 * MINUTE);
    }
    expect(await shop.eventCount("ann")).toBe(1);
    expect((await changesOf(shop.engine)).map(({ type }) => type)).toEqual(["entered", "exited", "entered"]);
    expect(shop.warnings).toEqual([expect.stringContaining("The clock has gone back")]);

    // Its stamp is a year ahead, and it still leaves the store in its time.
    await shop.send("bob");
    await shop.run(20 * DAY);
    await shop.send("bob");
    await shop.run(11 * DAY);
    expect(await rowsOf(shop.store, "events")).toHaveLength(1);
  },
);

test("an event that comes expired just after the clock has gone back leaves the store at once", async () => {
  const shop = await start();
  shop.jump = 10 * DAY;
  await shop.send("ann");
  shop.jump = 0;
  await shop.restart();
  const receivedAt = shop.now();
  const batch = [{ ...track("bob", "Order"), timestamp: receivedAt - 40 * DAY }, track("bob", "Order")];
  await shop.engine.ingest.receive(segmentBatch({ batch }, { receivedAt, source: "default" }), receivedAt);
  await shop.run();
  expect((await rowsOf(shop.store, "events")).flatMap(({ value }) => decodeRow(value))).toHaveLength(2);
});

test("time that has really passed deletes what has expired, once a server has run for a day", async () => {
  const shop = await start();
  await shop.send("ann");
  shop.jump = 40 * DAY;
  await shop.restart();
  await shop.run();
  expect(await shop.eventCount("ann")).toBeUndefined();
  await shop.run(13 * HOUR);
  expect(await rowsOf(shop.store, "events")).toHaveLength(1);
  await shop.restart();
  await shop.run(12 * HOUR);
  expect(await rowsOf(shop.store, "events")).toEqual([]);
});

test("erasures and webhooks from during and after an hour's jump finish, and later orders count", async () => {
  const shop = await start();
  shop.jump = HOUR;
  shop.isReceiverDown = true;
  for (const user of ["ann", "bob"]) await shop.send(user, "Paid");
  await shop.send("cy", "Paid");
  await shop.erase("ann");
  shop.jump = 0;
  shop.isReceiverDown = false;
  await shop.erase("bob");
  await shop.run(2000);
  expect([await shop.eventCount("ann"), await shop.eventCount("bob"), shop.delivered]).toEqual([
    undefined,
    undefined,
    1,
  ]);

  for (const user of ["ann", "bob"]) await shop.send(user);
  await shop.restart();
  await shop.send("ann");
  expect([await shop.eventCount("ann"), await shop.eventCount("bob")]).toEqual([2, 1]);
  await shop.erase("ann");
  await shop.run(2000);
  expect(await shop.engine.lists.sizes()).toEqual([{ name: "recent", size: 1 }]);
});

test("a clock that is slow for a while undoes no erasure", async () => {
  const shop = await start();
  const orders = ["ann", "bob"].map((userId) => ({ userId, timestamp: shop.now() }));
  for (const order of orders) await shop.send(order);
  await shop.erase("ann");
  await shop.run(2 * MINUTE);
  for (const jump of [-20 * DAY, 0]) {
    shop.jump = jump;
    await shop.restart();
    if (jump < 0) await shop.erase("bob");
    await shop.run(2 * MINUTE);
  }
  for (const order of orders) await shop.send(order);
  expect([await shop.eventCount("ann"), await shop.eventCount("bob")]).toEqual([undefined, undefined]);
});

test("a cap that was spent during a jump lasts only its window", async () => {
  const shop = await start();
  shop.jump = 365 * DAY;
  await shop.send("ann", "Visited");
  shop.jump = 0;
  await shop.run();
  await shop.send("ann", "Visited");
  expect(shop.delivered).toBe(1);
  await shop.run(25 * HOUR);
  await shop.send("ann", "Visited");
  expect(shop.delivered).toBe(2);
});

test("an erasure takes links and merges that a backup brought with stamps from the future", async () => {
  const source = await start();
  source.jump = 365 * DAY;
  await source.send("ann-work");
  source.jump = 0;
  await source.send({ userId: "ann", anonymousId: "phone" });
  await source.engine.corrections.make("merge", ["user_id:ann", "user_id:ann-work"]);
  const target = await start();
  await target.run(MINUTE);
  const { restorer } = target.engine;
  await restorer.begin({ backstitchBackup: 3, id: "b", filed: await readAnchorRules(source.store) });
  for (const table of ["events", "links"]) {
    const rows = await rowsOf(source.store, table);
    await restorer.add(
      "b",
      rows.map(({ partition, key, value }) => [table, partition, key, value]),
    );
  }
  await restorer.finish("b");
  await target.erase("ann");
  expect(await rowsOf(target.store, "links")).toEqual([]);
});
