import { expect, test } from "vitest";
import { login, track } from "../support/messages.ts";
import { DAY } from "../support/stage.ts";
import { play } from "./support.ts";

test("recently viewed", async () => {
  const shop = await play("recently-viewed");
  const view = (sender, sku: string) => track(sender, "Product Viewed", { sku });
  await shop.send(...[..."abcd"].map((sku) => view({ anonymousId: "phone" }, sku)));
  await shop.send(...[..."ebf"].map((sku) => view("ann", sku)), login("ann", "phone"));
  expect((await shop.profile("ann")).attributes.recently_viewed).toEqual([..."fbedc"]);
});

test("category affinity", async () => {
  const shop = await play("category-affinity");
  await shop.send(track("ann", "Product Added", { category: "shoes" }));
  await shop.wait(20 * DAY);
  await shop.send(
    ...["hats", "hats", "bags", "belts"].map((category) => track("ann", "Product Viewed", { category })),
  );
  expect((await shop.profile("ann")).attributes.affinity).toEqual([
    { key: "shoes", total: 5 },
    { key: "hats", total: 2 },
    { key: "belts", total: 1 },
  ]);
  expect(await shop.engine.lists.sizes()).toEqual([{ name: "likes_shoes", size: 1 }]);

  await shop.wait(10 * DAY);
  expect((await shop.profile("ann")).attributes.favourite).toBe("hats");
  expect(await shop.engine.lists.sizes()).toEqual([{ name: "likes_shoes", size: 0 }]);
});

test("net revenue", async () => {
  const shop = await play("net-revenue");
  const refund = track("ann", "Order Refunded", { order_id: 1, refund_id: "r1", total: 0.1 });
  await shop.send(
    track({ anonymousId: "laptop" }, "Order Completed", { order_id: 1, total: 19.99 }),
    track("ann", "Order Completed", { order_id: "1", total: "19.99" }),
    track("ann", "Order Completed", { order_id: 2, total: 0.31 }),
    login("ann", "laptop"),
    refund,
    refund,
  );
  expect((await shop.profile("ann")).attributes).toEqual({ ordered: 20.3, refunded: 0.1, net_revenue: 20.2 });
});
