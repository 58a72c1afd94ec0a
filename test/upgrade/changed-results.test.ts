import { describe, expect, test } from "vitest";
import { StoreUnavailable, TABLES } from "../../src/core/store.ts";
import { rowsOf } from "../support/harness.ts";
import { changesOf } from "../support/memberships.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { track } from "../support/messages.ts";
import { ANSWERS, CONFIG, releasedStore, Upgraded } from "./fixture.ts";

const valuesOf = ({ identifiers }) => identifiers.map(({ value }) => value);

async function expectTodaysResults(shop: Upgraded) {
  expect((await shop.profile("user_id:lin")).attributes.lines).toBe(2);
  expect(valuesOf(await shop.profile("user_id:pam"))).toEqual(["pam", "447700"]);
  expect(valuesOf(await shop.profile("user_id:rex"))).toEqual(["rex", "467698"]);
  const quin = await shop.profile("anonymous_id:quin-phone");
  expect([valuesOf(quin), quin.eventCount]).toEqual([["457699", "quin-phone"], 2]);
  expect(await shop.profile("phone:7744")).toBeUndefined();
  expect((await shop.profile("anonymous_id:stranger-1")).attributes.spend).toBe(60);
  expect((await shop.profile("anonymous_id:stranger-2")).attributes.spend).toBe(70);
  const dee = await shop.profile("user_id:dee");
  expect([valuesOf(dee), dee.attributes.spend]).toEqual([["dee", "dee-2", "dee-4", "dee-5"], 2600]);

  const everyone = new Map();
  for (const { key, value } of await rowsOf(shop.store, "links")) {
    const profile = key === "#" && (await shop.profile(value));
    if (profile) everyone.set(profile.id, profile.audiences);
  }
  await shop.settle();
  for (const { name } of await shop.engine.lists.sizes()) {
    const expected = [...everyone].filter(([, audiences]) => audiences.includes(name)).map(([id]) => id);
    const { items } = await shop.engine.lists.members(name, { limit: 100 });
    expect(
      items.map(({ id }) => id),
      name,
    ).toEqual(expected.sort());
  }
  expect(shop.webhooks).toEqual([]);
}

describe.each([
  ["store", () => Upgraded.open()],
  ["backup", () => Upgraded.restore()],
])("the %s that 468c33c wrote", (_, open) => {
  test("gives today's results, in reads and lists, and fires nothing for that", async () => {
    const shop = await open();
    await expectTodaysResults(shop);
    const { links } = await shop.engine.explain("user_id:dee");
    const byTime = links.toSorted((a, b) => Date.parse(a.event.time) - Date.parse(b.event.time));
    expect(byTime.map(({ identifiers }) => identifiers[1].slice(-1))).toEqual(["4", "2", "5"]);
  });

  test("loses its old verdicts' payloads to an erasure", async () => {
    const shop = await open();
    await shop.engine.erase("user_id:bob");
    expect(JSON.stringify(await rowsOf(shop.store, "firings"))).not.toContain("percent");
  });
});

test("the upgrade fires no action, even one with backfill", async () => {
  const shop = await Upgraded.open();
  await shop.restart({ ...CONFIG, actions: CONFIG.actions.map((action) => ({ ...action, backfill: true })) });
  await expectTodaysResults(shop);
});

test("the feed gives the upgrade's changes the cause definition", async () => {
  const shop = await Upgraded.open();
  await shop.settle();
  const changes = (await changesOf(shop.engine)).filter(({ time }) => Date.parse(time) > ANSWERS.now);
  expect(new Set(changes.map(({ cause }) => cause))).toEqual(new Set(["definition"]));
  expect(new Set(changes.map(({ audience }) => audience))).toContain("two_lines");
});

test("a timer that falls due, and an order that comes, before the lists are made again still fire", async () => {
  const shop = await Upgraded.open();
  shop.now += 3_600_000;
  await shop.send([track("reg", "Order", { total: 5000 })]);
  await shop.settle();
  const told = shop.webhooks
    .filter(({ action }) => action !== "receipt")
    .map(({ body }) => JSON.parse(body).data.profile);
  expect(told.map((profile) => valuesOf(profile)[0]).sort()).toEqual(["cy", "reg"]);
});

test("a migration that is cut off part-way ends as one that was not, and shuts the released version out", async () => {
  const pristine = await releasedStore();
  const tables = await Promise.all(
    TABLES.map(async (table) => (await rowsOf(pristine, table)).map((row) => ({ table, ...row }))),
  );
  let cuts = 0;
  for (let isWhole = false; !isWhole; cuts += 4) {
    const store = new MemoryStore();
    await store.write(tables.flat());
    let writesLeft = cuts + 1;
    store.fate = () => (writesLeft-- > 0 ? "lands" : "lost");
    isWhole = !((await Upgraded.open(store).catch((error) => error)) instanceof StoreUnavailable);
    const [record] = await store.get([{ table: "meta", partition: "installation", key: "record" }]);
    expect(JSON.parse(record).format).toBe(4);
    store.fate = () => "lands";
    await expectTodaysResults(await Upgraded.open(store));
  }
  expect(cuts).toBeGreaterThan(10);
});
