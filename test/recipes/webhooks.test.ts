import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { identify, login, page, track } from "../support/messages.ts";
import { DAY, HOUR, iso } from "../support/stage.ts";
import { play } from "./support.ts";

test("abandoned cart", async () => {
  const shop = await play("abandoned-cart");
  const add = (sender, sku: string, quantity?: number) => track(sender, "Product Added", { sku, quantity });
  const remove = (sender, sku: string) => track(sender, "Product Removed", { sku, quantity: 1 });
  await shop.send(add("ann", "bought"), track("ann", "Order Completed"));
  await shop.send(
    ...[
      add("ann", "tea", 3),
      add("ann", "cup"),
      add("ann", "pot"),
      remove("ann", "tea"),
      remove("ann", "pot"),
    ],
    ...[add({ anonymousId: "laptop" }, "tea"), login("bob", "laptop"), track("bob", "Order Completed")],
    ...[add("cy", "tea"), remove("cy", "tea")],
  );
  await shop.wait(HOUR - 1);
  expect(shop.webhooks()).toEqual([]);
  await shop.wait(1);
  const items = [
    { key: "tea", total: 2 },
    { key: "cup", total: 1 },
  ];
  expect(shop.webhooks()).toMatchObject([{ type: "remind", user: "ann", payload: { items } }]);

  await shop.send(add("ann", "spoon"));
  await shop.wait(2 * HOUR);
  expect(shop.webhooks()).toEqual([]);
});

test("VIP tier", async () => {
  const shop = await play("vip-tier");
  const order = (order_id: number, total: number) => track("ann", "Order Completed", { order_id, total });
  await shop.send(order(1, 600), order(1, 600));
  await shop.wait(100 * DAY);
  expect(shop.webhooks()).toEqual([]);
  await shop.send(order(2, 400));
  expect(shop.webhooks()).toMatchObject([{ type: "promoted", payload: { tier: "gold" } }]);
  await shop.wait(265 * DAY);
  expect(shop.webhooks()).toMatchObject([{ type: "demoted", payload: { tier: "silver" } }]);
});

test("win-back with a holdout", async () => {
  const shop = await play("win-back");
  const order = (userId: string, daysAgo: number) =>
    track({ userId, timestamp: iso(shop.now - daysAgo * DAY) }, "Order Completed");
  const users = Array.from({ length: 200 }, (_, index) => `u${index}`);
  await shop.send(...users.map((user) => order(user, 80)), order("long gone", 400), order("back", 80));
  await shop.send(order("back", 0), page("never bought"));
  expect(shop.webhooks()).toEqual([]);

  await shop.wait(10 * DAY);
  const offered = [];
  for (const user of users) {
    const hash = createHash("sha256").update(`win-back:${(await shop.profile(user)).id}`);
    if (hash.digest().readUInt32BE() % 100 >= 10) offered.push(user);
  }
  expect(
    shop
      .webhooks()
      .map(({ user }) => user)
      .sort(),
  ).toEqual(offered.sort());
  expect(offered.length).toBeGreaterThan(170);
  expect(offered.length).toBeLessThan(190);
});

test("trial ends in 3 days", async () => {
  const app = await play("trial-ending");
  const trial = (userId: string, trial_ends: string) => identify(userId, { plan: "trial", trial_ends });
  await app.send(
    ...["ann", "bob", "cy"].map((user) => trial(user, "2026-03-25")),
    trial("over", "2026-03-01"),
  );
  await app.send(identify("bob", { plan: "pro" }), trial("cy", "2026-04-01"));
  await app.wait(Date.parse("2026-03-22") - 1 - app.now);
  expect(app.webhooks()).toEqual([]);
  await app.wait(1);
  expect(app.webhooks()).toMatchObject([{ user: "ann", payload: { ends: "2026-03-25" } }]);
  await app.wait(7 * DAY);
  expect(app.webhooks()).toMatchObject([{ user: "cy", payload: { ends: "2026-04-01" } }]);
});

test("onboarding funnel", async () => {
  const app = await play("onboarding-funnel");
  const steps = (userId: string, template: boolean) => [
    track(userId, "Signed Up"),
    track(userId, "Project Created", { template }),
    track(userId, "Teammate Invited"),
  ];
  await app.send(...steps("ann", false), ...steps("bob", true), ...steps("cy", false).slice(0, 2));
  expect(app.webhooks()).toEqual([]);
  await app.wait(2 * DAY);
  expect(
    app
      .webhooks()
      .map(({ user, payload }) => [user, payload.next_step])
      .sort(),
  ).toEqual([
    ["bob", 2],
    ["cy", 3],
  ]);
});

test("first-touch campaign", async () => {
  const shop = await play("first-touch");
  const landing = (anonymousId: string, name: string) =>
    page({ anonymousId, context: { campaign: { name } } });
  await shop.send(page({ anonymousId: "phone" }), landing("phone", "podcast"));
  await shop.wait(9 * DAY);
  await shop.send(landing("laptop", "retargeting"), login("ann", "laptop"), login("ann", "phone"));
  await shop.send(track("ann", "Order Completed", { total: 80 }));
  expect(shop.webhooks()).toMatchObject([{ user: "ann", payload: { campaign: "podcast", total: 80 } }]);
});
