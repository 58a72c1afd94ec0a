import { expect, test } from "vitest";
import { identify, login, page, track } from "../support/messages.ts";
import { DAY, HOUR, iso } from "../support/stage.ts";
import { play } from "./support.ts";

test("metered paywall", async () => {
  const paper = await play("metered-paywall");
  const walled = async (articles: string, sender: string | object = "ann") => {
    let refused = "";
    for (const article_id of articles)
      if ((await paper.decide(track(sender, "Article Viewed", { article_id }), "public")).length > 0)
        refused += article_id;
    return refused;
  };
  expect(await walled("aabcdadb")).toBe("dd");
  await paper.send(login("ann", "phone"));
  expect(await walled("ce", { anonymousId: "phone" })).toBe("e");

  await paper.wait(21 * DAY);
  expect(await walled("defa")).toBe("a");
  await paper.send(identify("ann", { subscriber: true }));
  expect(await walled("ag")).toBe("");
});

test("frequency cap", async () => {
  const shop = await play("frequency-cap");
  const visit = (anonymousId: string) => shop.decide(page({ anonymousId }), "public");
  const banner = [{ name: "sale_banner", payload: { banner: "spring-sale" } }];
  await shop.send(login("ann", "phone"), login("ann", "laptop"));
  expect(await visit("phone")).toEqual(banner);
  await shop.wait(12 * HOUR);
  expect([await visit("laptop"), await visit("phone"), await visit("stranger")]).toEqual([
    banner,
    [],
    banner,
  ]);
  await shop.wait(12 * HOUR);
  expect([await visit("phone"), await visit("laptop")]).toEqual([banner, []]);
});

test("the hesitant regular", async () => {
  const shop = await play("hesitant-regular");
  const ago = (userId: string, ms: number) => ({ userId, timestamp: iso(shop.now - ms) });
  const history = (userId: string, sessions: number) => [
    identify(userId, { member: true }),
    track(ago(userId, 60 * DAY), "Order Completed", { total: 12_000 }),
    ...Array.from({ length: sessions }, (_, index) => page(ago(userId, 7 * DAY + index * HOUR))),
  ];
  await shop.send(...history("ann", 10), ...history("bob", 9), ...history("cy", 10));
  await shop.send(track("cy", "Order Completed", { total: 12_000 }));

  const visit = (userId: string, path = "/cart") => shop.decide(page(userId, { path }), "public");
  expect([await visit("ann", "/"), await visit("bob"), await visit("cy")]).toEqual([[], [], []]);
  expect(await visit("ann")).toEqual([{ name: "offer_coupon", payload: { popup: "coupon", percent: 10 } }]);
  expect(await visit("ann")).toEqual([]);
});
