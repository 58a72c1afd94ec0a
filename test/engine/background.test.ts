import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { rowsOf, TINY_TUNING, withNamespace } from "../support/harness.ts";
import { login, page, track } from "../support/messages.ts";
import { HOUR, Stage } from "../support/stage.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { watchTables } from "../support/watch-tables.ts";

// What the background costs, and whom it makes wait. These count rows and steps, never time.

const webhook = { url: "http://127.0.0.1/hooks", secret: "c2VjcmV0" };

function shop(buyer = "orders > 0") {
  return compileConfig(
    withNamespace({
      attributes: {
        orders: { event: "Order", aggregate: "count" },
        carts: { event: "Cart", aggregate: "count", window: "1h" },
        skus: { event: "View", aggregate: "distinct", of: "properties.sku" },
      },
      audiences: { buyer, shopping: "carts > 0", curious: "skus > 1000" },
      actions: {
        hello: { on: { entered: "buyer" }, webhook },
        remind: { on: { exited: "shopping" }, webhook },
        noisy: { on: { event: "Noise" }, webhook },
        ping: { on: { event: "Ping" }, webhook },
      },
    }),
  );
}

const crowd = (count: number, event: string) =>
  Array.from({ length: count }, (_, index) => track(`u${index}`, event));

/** Takes a few steps, which is far too few for a whole burst. Resolves to the webhooks that were sent for one user. */
async function toldSoon(stage: Stage, user: string) {
  for (let step = 0; step < 4; step++) await stage.engine.worker.step();
  await setTimeout(0);
  return stage
    .webhooks()
    .filter((each) => each.user === user)
    .map(({ type }) => type)
    .sort();
}

test.runIf(IS_EMBEDDED).each([
  ["another action's events", (stage: Stage) => stage.receive(crowd(1500, "Noise"))],
  ["events for another audience", (stage: Stage) => stage.receive(crowd(1500, "Cart"))],
  [
    "timers",
    async (stage: Stage) => {
      await stage.send(...crowd(1500, "Cart"));
      stage.now += 2 * HOUR;
    },
  ],
  [
    "an edit",
    async (stage: Stage) => {
      await stage.send(...crowd(1500, "View"));
      await stage.engine.reconfigure(shop("orders >= 1"));
    },
  ],
])("a burst of %s holds up no webhook", async (_, burst) => {
  const stage = await Stage.start(shop());
  await burst(stage);
  await stage.receive([track("ann", "Order"), track("ann", "Ping")]);
  expect(await toldSoon(stage, "ann")).toEqual(["hello", "ping"]);
  expect(await stage.engine.worker.backlog()).toBeGreaterThan(0);
});

test.runIf(IS_EMBEDDED)("a profile whose read hangs holds up no other, and loses nothing", async () => {
  const stage = await Stage.start(shop());
  await stage.send(page("slow"));
  const { id } = await stage.profile("slow");
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const scan = stage.store.scan.bind(stage.store);
  stage.store.scan = async (scans) => {
    const rows = await scan(scans);
    if (scans[0].table === "links" && scans[0].partition === id) await released;
    return rows;
  };
  await stage.receive([
    track("slow", "Order"),
    track("slow", "Ping"),
    track("ann", "Order"),
    track("ann", "Ping"),
  ]);
  expect(await toldSoon(stage, "ann")).toEqual(["hello", "ping"]);

  await stage.receive([track("slow", "Cart"), track("slow", "Ping")]);
  await stage.engine.worker.step();
  release();
  await stage.wait(0);
  await stage.wait(2 * HOUR);
  expect(
    stage
      .webhooks()
      .map(({ type }) => type)
      .sort(),
  ).toEqual(["hello", "ping", "ping", "remind"]);
});

test.runIf(IS_EMBEDDED)(
  "an active profile's events are added with no read of the profile, and no write",
  async () => {
    const stage = await Stage.start(shop());
    await stage.send(login("ann", "phone"), track("ann", "View", { sku: 0 }));
    const used = watchTables(stage.store);
    await stage.send(track("ann", "View", { sku: 1 }));
    await stage.send(track({ anonymousId: "phone" }, "View", { sku: 2 }));
    expect([used.scans.includes("links"), used.writes.includes("published")]).toEqual([false, false]);

    await stage.send(track("ann", "Cart"));
    expect([used.scans.includes("links"), used.writes.includes("published")]).toEqual([false, true]);
    expect(await stage.engine.lists.sizes()).toContainEqual({ name: "shopping", size: 1 });
  },
);

test.runIf(IS_EMBEDDED)(
  "a write that lands and is reported as failed needs no later one to be acted on",
  async () => {
    const stage = await Stage.start(shop());
    stage.store.fate = () => "unacknowledged";
    await expect(stage.receive([track("ann", "Order")])).rejects.toThrow("unacknowledged");
    stage.store.fate = () => "lands";
    expect(await toldSoon(stage, "ann")).toEqual(["hello"]);
  },
);

test.runIf(IS_EMBEDDED)(
  "a profile with the longest tail that a rollup allows is not read for each event",
  async () => {
    const stage = await Stage.start(shop(), { ...TINY_TUNING, longTailEvents: 20_000 });
    await stage.send(...Array.from({ length: 16_384 }, () => track("ann", "View", { sku: "tea" })));
    const before = stage.store.reads.characters;
    await stage.send(track("ann", "View", { sku: "pot" }));
    expect(stage.store.reads.characters - before).toBeLessThan(5000);
  },
);

test("the work log holds no event name that the configuration does not mention", async () => {
  const stage = await Stage.start(shop());
  await stage.send(page("ann"));
  await stage.receive([track("ann", "Order"), track("ann", "Wrote to Bob Smith")]);
  const log = JSON.stringify(await rowsOf(stage.store, "work"));
  expect([log.includes("Order"), log.includes("Bob")]).toEqual([true, false]);
});

test("many short tails are rolled up once they are long together", async () => {
  const stage = await Stage.start(shop());
  const cookies = Array.from({ length: 20 }, (_, index) => `c${index}`);
  await stage.send(...cookies.flatMap((anonymousId) => [login("ann", anonymousId), page({ anonymousId })]));
  expect((await stage.profile("ann")).eventCount).toBe(40);
  await stage.wait(HOUR);
  expect(await rowsOf(stage.store, "rollups")).toHaveLength(21);
  expect((await stage.profile("ann")).eventCount).toBe(40);
});
