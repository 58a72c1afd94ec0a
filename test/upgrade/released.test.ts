import { describe, expect, test } from "vitest";
import { rowsOf } from "../support/harness.ts";
import { page, track } from "../support/messages.ts";
import { command } from "../support/operator.ts";
import { startServer } from "../support/server.ts";
import { ANSWERS, fixtureFile, releasedStore, Upgraded } from "./fixture.ts";

const MINUTE = 60_000;
const UNCHANGED = ["user_id:ann", "user_id:bob", "user_id:cy", "user_id:reg", "anonymous_id:borrowed"];
const { profiles, messages, undelivered } = ANSWERS;

describe.each([
  ["store", () => Upgraded.open()],
  ["backup", () => Upgraded.restore()],
])("the %s that 468c33c wrote", (_, open) => {
  test("has the same profiles, and corrections that can still be undone", async () => {
    const shop = await open();
    const expectSame = async () => {
      for (const ref of UNCHANGED) expect(await shop.profile(ref), ref).toMatchObject(profiles[ref]);
    };
    await expectSame();
    await shop.settle();
    await expectSame();
    expect((await shop.engine.lists.members("shopping", { limit: 10 })).items).toMatchObject([
      { id: profiles["user_id:cy"].id },
    ]);
    expect((await shop.engine.audit({ limit: 10 })).items).toMatchObject([
      { action: "erase", identifiers: [null] },
      { action: "unlink", identifiers: ["user_id:ann", "anonymous_id:borrowed"] },
      { action: "merge", identifiers: ["user_id:ann", "user_id:ann-work"] },
    ]);

    await shop.engine.corrections.undo("unlink", ["user_id:ann", "anonymous_id:borrowed"]);
    expect((await shop.profile("user_id:ann")).attributes.spend).toBe(35);
    await shop.engine.corrections.undo("merge", ["user_id:ann", "user_id:ann-work"]);
    expect((await shop.profile("user_id:ann")).attributes.spend).toBe(15);

    const [oldest] = (await shop.engine.profiles.events("user_id:reg", { limit: 1000 })).items.slice(-1);
    await shop.send([page({ userId: "reg", messageId: oldest.id }), page("reg")]);
    expect((await shop.profile("user_id:reg")).attributes).toMatchObject({ views: 161, views_30d: 121 });
  });

  test("drops a replay of the erased person, and remembers its verdicts and caps", async () => {
    const shop = await open();
    await shop.send([messages.erased]);
    for (const ref of ["user_id:gone", "email:gone@example.com", "anonymous_id:gone-phone"])
      expect(await shop.profile(ref), ref).toBeUndefined();

    // The verdict has the spend of that moment, so an answer that was worked out again would differ.
    await shop.send([track("bob", "Order", { total: 1 })]);
    expect(await shop.decide(messages.asked)).toEqual([
      { name: "coupon", payload: { percent: 10, spend: 7 } },
    ]);
    expect(await shop.decide(track("bob", "Checkout Started"))).toEqual([]);
    expect(await shop.decide(track("cy", "Checkout Started"))).toMatchObject([{ name: "coupon" }]);

    await shop.send([messages.paid, track("ann", "Invoice Paid"), track("cy", "Invoice Paid")]);
    await shop.settle();
    const receipts = shop.webhooks.filter(({ action }) => action === "receipt");
    expect(receipts.map(({ body }) => JSON.parse(body).data.profile.id)).toEqual([profiles["user_id:cy"].id]);
  });

  test("fires what was waiting for a time to come", async () => {
    const shop = await open();
    const reminded = async (afterMinutes: number) => {
      shop.now += afterMinutes * MINUTE;
      await shop.settle();
      const reminders = shop.webhooks.filter(({ action }) => action === "remind");
      return reminders.map(({ body }) => JSON.parse(body).data.profile.id);
    };
    expect(await reminded(0)).toEqual([]);
    expect(await reminded(48)).toEqual([]);
    expect(await reminded(2)).toEqual([profiles["user_id:cy"].id]);
  });
});

test("the store that 468c33c wrote still sends its webhooks, with the same ids and bodies", async () => {
  const shop = await Upgraded.open();
  const { deliveries } = shop.engine;
  const receipts = () => shop.webhooks.filter(({ action }) => action === "receipt");
  await shop.settle();
  expect((await deliveries.failures({ limit: 10 })).items).toEqual(ANSWERS.failures);
  expect(await deliveries.counts()).toEqual({ pending: 1, failed: 1 });
  expect(receipts()).toEqual([]);

  shop.now += 10 * MINUTE;
  await shop.settle();
  expect(receipts()).toMatchObject([undelivered.waits]);
  expect(await deliveries.retry(undelivered.fails.id)).toBe(true);
  await shop.settle();
  expect(receipts()).toMatchObject([undelivered.waits, undelivered.fails]);
  expect(await deliveries.counts()).toEqual({ pending: 0, failed: 0 });
  expect((await deliveries.failures({ limit: 10 })).items).toEqual([]);
});

test("the store that 468c33c wrote keeps its log of firings, which leaves the table of rejected events", async () => {
  const store = await releasedStore();
  const oldRows = async () =>
    (await rowsOf(store, "rejected")).filter(({ partition }) => partition === "fired");
  const ids = [...new Set((await oldRows()).map(({ value }) => JSON.parse(value).id))];
  expect(ids.length).toBeGreaterThan(0);
  const { engine } = await Upgraded.open(store);
  expect((await engine.firings.list({ limit: 1000 })).items.map(({ id }) => id)).toEqual(ids);
  expect(await oldRows()).toEqual([]);
});

test("the store that 468c33c wrote has a rollup and a rejected event, and an erasure reaches both", async () => {
  const store = await releasedStore();
  const reg = profiles["user_id:reg"].id;
  const rolledUp = async () => (await rowsOf(store, "nodes")).some(({ partition }) => partition === reg);
  expect(await rolledUp()).toBe(true);
  const { engine } = await Upgraded.open(store);
  expect((await engine.rejected.list({ limit: 10 })).items).toEqual(ANSWERS.rejected);

  for (const ref of ["user_id:bob", "user_id:reg"]) await engine.erase(ref);
  expect((await engine.rejected.list({ limit: 10 })).items).toEqual([]);
  expect(await rolledUp()).toBe(false);
});

test("the restore command takes the backup that 468c33c wrote", async () => {
  const types = [
    ...[{ name: "user_id" }, { name: "email" }],
    { name: "phone", kind: "contact", from: "traits.dial + traits.phone" },
    { name: "anonymous_id", limit: 3 },
  ];
  const server = await startServer({ config: { identity: { types } } });
  expect(await command(server, "restore", fixtureFile("shop.backup"))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Restored 189 events"),
  });
  for (const ref of UNCHANGED) {
    const { id, identifiers, traits, eventCount } = profiles[ref];
    expect(await server.profile(ref), ref).toMatchObject({ id, identifiers, traits, eventCount });
  }
});
