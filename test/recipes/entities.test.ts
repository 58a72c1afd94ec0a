import { expect, test } from "vitest";
import { identify, track } from "../support/messages.ts";
import { DAY, HOUR, MINUTE } from "../support/stage.ts";
import { play } from "./support.ts";

const group = (groupId: string, traits: object, userId?: string) => ({
  type: "group",
  groupId,
  traits,
  userId,
});

test("qualified accounts", async () => {
  const app = await play("qualified-accounts");
  const work = (groupId: string, ...users: string[]) =>
    users.map((userId) => track({ userId, context: { groupId } }, "Report Opened"));
  await app.send(group("acme", { plan: "trial" }), group("paying", { plan: "pro" }));
  await app.send(identify("ann", { role: "admin" }), identify("dee", { role: "admin" }));
  await app.send(...work("acme", "ann", "bob", "bob"), ...work("paying", "dee", "eve", "flo"));
  expect(app.webhooks()).toEqual([]);

  await app.send(...work("acme", "cy"));
  const payload = { account: "acme", seats: 3 };
  expect(app.webhooks().sort((a, b) => a.type.localeCompare(b.type))).toMatchObject([
    { type: "invite_to_upgrade", user: "ann", payload },
    { type: "tell_sales", user: "acme", payload },
  ]);

  await app.wait(31 * DAY);
  expect((await app.profile("ann")).audiences).toEqual([]);
  await app.send(...work("acme", "ann", "bob", "cy"));
  expect((await app.profile("ann")).audiences).toEqual(["buyer"]);
  expect(app.webhooks()).toEqual([]);
});

test("a company's trial ends in 3 days", async () => {
  const app = await play("company-trial-ending");
  const trial = { plan: "trial", trial_ends: "2026-03-25" };
  for (const company of ["acme", "upgraded"])
    await app.send(...["ann", "bob", "cy"].map((user) => group(company, trial, `${user} of ${company}`)));
  await app.send(group("upgraded", { plan: "pro" }));
  await app.wait(Date.parse("2026-03-22") - 1 - app.now);
  expect(app.webhooks()).toEqual([]);
  await app.wait(1);
  expect(app.webhooks()).toMatchObject([
    { type: "remind", payload: { account: "acme", ends: "2026-03-25" } },
  ]);
  await app.wait(30 * DAY);
  expect(app.webhooks()).toEqual([]);
});

test("one coupon for a device", async () => {
  const shop = await play("device-coupon");
  const checkOut = (userId: string, id?: string) =>
    shop.decide(track({ userId, context: { device: { id } } }, "Checkout Started"));
  const coupon = [{ name: "first_order_coupon", payload: { percent: 20 } }];
  expect(await checkOut("ann", "phone")).toEqual(coupon);
  expect([await checkOut("bob", "phone"), await checkOut("cy", "phone")]).toEqual([[], []]);
  expect([await checkOut("ann", "tablet"), await checkOut("dee", "tablet")]).toEqual([[], coupon]);
  expect([await checkOut("eve"), await checkOut("eve")]).toEqual([coupon, []]);
  await shop.send(track("flo", "Order Completed"));
  expect(await checkOut("flo", "laptop")).toEqual([]);
});

test("trending products", async () => {
  const shop = await play("trending-products");
  const view = (anonymousId: string, sku: string) => track({ anonymousId }, "Product Viewed", { sku });
  const shownOn = async (sku: string) => {
    await shop.send(view("laptop", sku));
    const { attributes } = await shop.engine.ownView({ device: "anonymous_id:laptop", account: undefined });
    return attributes.product_views_1h;
  };
  const trending = async () =>
    (await shop.engine.lists.members("product.trending", { limit: 10 })).items.map(({ id }) => id);
  await shop.send(
    ...Array.from({ length: 39 }, (_, index) => [
      view(`visitor-${index}`, "tea"),
      view("keen", "pot"),
    ]).flat(),
  );
  await shop.wait(30 * MINUTE);
  expect([await shownOn("tea"), await shownOn("cup")]).toEqual([40, 1]);
  expect(await trending()).toEqual(["tea"]);

  await shop.wait(HOUR);
  expect(await trending()).toEqual([]);
  expect(await shownOn("tea")).toBe(1);
});
