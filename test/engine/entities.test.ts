import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { EntityBuilding } from "../../src/core/errors.ts";
import { TABLES } from "../../src/core/store.ts";
import { rowsOf } from "../support/harness.ts";
import { ListStandIn, syncOf } from "../support/list-stand-in.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { restoredCopyOf } from "../support/restored-copy.ts";
import { DAY, HOUR, iso, MINUTE, Stage } from "../support/stage.ts";

const webhook = { url: "http://127.0.0.1/", secret: SIGNING_SECRET };
const company = {
  key: "groupId != null ? groupId : context.groupId",
  traits_from: "group",
  attributes: { seats: { aggregate: "distinct", of: "ids.user_id", window: "30d" } },
  audiences: { qualified: 'seats >= 3 && traits.plan == "trial"' },
};
const product = {
  key: "properties.sku",
  attributes: { views: { event: "Viewed", aggregate: "count" } },
};
const SETTINGS = {
  entities: { company, product },
  attributes: { colleagues: { value: "company.seats - 1" } },
  audiences: { buyer: 'company.qualified && traits.role == "admin"' },
  actions: {
    tell_sales: { on: { entered: "company.qualified" }, payload: { value: "[key, seats]" }, webhook },
    welcome: { on: { entered: "buyer" }, payload: { value: "company.traits.plan" }, webhook },
    lapsed: { on: { exited: "buyer" }, webhook },
  },
};

const used = (userId: string, groupId = "acme") => ({
  type: "track",
  event: "Used",
  userId,
  context: { groupId },
});
const group = (traits: object, more = {}) => ({ type: "group", groupId: "acme", traits, ...more });
const admin = (userId: string) => [{ type: "identify", userId, traits: { role: "admin" } }, used(userId)];
const viewed = (sku: unknown, more: object = { userId: "a" }) => ({
  type: "track",
  event: "Viewed",
  properties: { sku },
  ...more,
});

async function start(settings: object = SETTINGS) {
  const stage = await Stage.start(compileConfig(settings));
  const typeNamed = (type: string) =>
    stage.engine.config.definitions.entityTypes.find(({ name }) => name === type);
  const read = (type: string, key: string, at?: number) =>
    stage.engine.entities.read(typeNamed(type), key, at);
  const fired = () =>
    stage
      .webhooks()
      .map(({ type, user }) => `${type} ${user}`)
      .sort();
  const members = async (audience: string) =>
    (await stage.engine.lists.members(audience, { limit: 1000 })).items.map(({ id }) => id);
  const feed = async () => {
    const changes = [];
    for await (const change of stage.engine.feed.read(await stage.engine.feed.cursorAt("oldest")))
      changes.push(change);
    return changes;
  };
  const stored = async () =>
    JSON.stringify(await Promise.all(TABLES.map((table) => rowsOf(stage.store, table))));
  return { stage, typeNamed, read, fired, members, feed, stored };
}

test("an entity counts everyone's events once, and is current before the background has run", async () => {
  const { stage, read } = await start();
  const repeated = viewed("tea", { userId: "a", messageId: "m" });
  await stage.receive([repeated, repeated, { ...repeated, userId: "b" }, viewed(["tea", 7, "null"], {})]);
  expect(await read("product", "tea")).toMatchObject({ attributes: { views: 3 }, eventCount: 3 });
  expect(await read("product", "7")).toMatchObject({ attributes: { views: 1 } });
  expect(await read("product", "null")).toBeUndefined();
  const before = stage.now;
  for (let round = 0; round < 5; round++)
    await stage.send(repeated, viewed("tea"), viewed("tea"), viewed("cup"));
  expect((await read("product", "tea")).attributes).toEqual({ views: 13 });
  expect((await read("product", "tea", before)).attributes).toEqual({ views: 3 });
  expect((await stage.profile("a")).entities).toEqual({ product: "cup" });
});

test("a company fires once, and its people follow with its cause", async () => {
  const { stage, read, fired, members, feed } = await start();
  await stage.send(group({ plan: "trial" }), ...admin("a"), used("b"));
  expect(fired()).toEqual([]);
  await stage.send(used("c"));
  expect(stage.webhooks().map(({ type, payload }) => [type, payload])).toEqual([
    ["tell_sales", ["acme", 3]],
    ["welcome", "trial"],
  ]);
  expect(await read("company", "acme")).toMatchObject({
    traits: { plan: "trial" },
    audiences: ["qualified"],
  });
  expect(await stage.profile("a")).toMatchObject({ attributes: { colleagues: 2 }, audiences: ["buyer"] });
  expect(await members("company.qualified")).toEqual(["acme"]);
  expect((await feed()).map(({ audience, cause }) => `${audience} ${cause}`)).toEqual([
    "company.qualified event",
    "buyer event",
  ]);

  await stage.wait(10 * DAY);
  await stage.send(used("a"));
  await stage.wait(21 * DAY);
  expect(fired()).toEqual(["lapsed a"]);
  const old = { timestamp: iso(stage.now - 2 * DAY) };
  await stage.send({ ...used("b"), ...old }, { ...used("c"), ...old });
  expect([fired(), (await members("buyer")).length]).toEqual([[], 1]);
  const changes = (await feed()).filter(({ audience }) => audience === "buyer");
  expect(changes.map(({ type, cause }) => `${type} ${cause}`)).toEqual(["exited time", "entered import"]);
  expect((await feed()).find(({ audience }) => audience === "company.qualified").entity).toEqual({
    type: "company",
    key: "acme",
  });
});

test("more people than one step tells all follow their company, and one who has moved does not", async () => {
  const { stage, members, typeNamed } = await start({ ...SETTINGS, actions: {} });
  await stage.send(...Array.from({ length: 300 }, (_, index) => admin(`u${index}`)).flat());
  await stage.send(used("u0", "other"));
  await stage.send(group({ plan: "trial" }));
  expect(await members("buyer")).toHaveLength(299);
  const ids = [];
  for (let cursor: string, isFirst = true; isFirst || cursor; isFirst = false) {
    const page = await stage.engine.entities.people(typeNamed("company"), "acme", { limit: 70, cursor });
    ids.push(...page.items.map(({ id }) => id));
    cursor = page.next;
  }
  expect(ids.toSorted()).toEqual(await members("buyer"));
});

test("a cap per device counts for the device and the person, and an erasure does not refund it", async () => {
  const { stage } = await start({
    entities: { device: { key: "ids.device_id" }, product },
    actions: {
      coupon: {
        on: { event: "Cart" },
        cap: { count: 1, per: "device" },
        payload: { value: "product.views" },
      },
    },
  });
  const cart = async (userId: string, id?: string) =>
    (
      await stage.decide({
        type: "track",
        event: "Cart",
        userId,
        properties: { sku: "tea" },
        context: { device: { id } },
      })
    ).map(({ payload }) => payload);
  await stage.send(viewed("tea", {}), viewed("cup"));
  expect([await cart("a", "d1"), await cart("b", "d1"), await cart("a", "d2")]).toEqual([[1], [], []]);
  expect([await cart("b", "d2"), await cart("c"), await cart("c")]).toEqual([[1], [1], []]);
  await stage.engine.erase("user_id:a");
  await stage.wait(MINUTE);
  expect(await cart("e", "d1")).toEqual([]);
});

test("a new or rekeyed type is built from history, and until then the previous definitions stand", async () => {
  const { stage, read, fired, members, typeNamed, stored } = await start({ audiences: { buyer: "true" } });
  await stage.send(...admin("a"), used("b"), used("c"), group({ plan: "trial" }, { userId: "a" }));
  await stage.reopen(compileConfig(SETTINGS));
  expect(typeNamed("company")).toBeUndefined();
  expect(await stage.profile("b")).toMatchObject({ attributes: {}, audiences: ["buyer"] });
  await expect(async () =>
    stage.engine.entities.read(stage.engine.config.building[0], "acme"),
  ).rejects.toThrow(EntityBuilding);
  expect((await stage.receive([group({ size: 9 })])).accepted).toBe(1);
  await stage.settle();
  expect(await read("company", "acme")).toMatchObject({ traits: { plan: "trial", size: 9 }, eventCount: 5 });
  expect([await members("company.qualified"), (await members("buyer")).length, fired()]).toEqual([
    ["acme"],
    1,
    [],
  ]);

  const firstEdition = typeNamed("company").edition.id;
  const entities = { product, company: { ...company, key: "groupId" } };
  await stage.engine.reconfigure(compileConfig({ ...SETTINGS, entities }));
  expect((await stage.profile("a")).attributes).toEqual({ colleagues: 2 });
  await stage.settle();
  expect((await stage.profile("a")).attributes).toEqual({ colleagues: 0 });
  expect([await members("company.qualified"), await members("buyer"), fired()]).toEqual([[], [], []]);
  expect(await stored()).not.toContain(`[\\"${firstEdition}\\"`);
});

test("erasing a person takes their events out of every entity, and leaves the traits that they sent", async () => {
  const device = { key: "ids.device_id" };
  const { stage, read, fired, members, stored } = await start({
    ...SETTINGS,
    entities: { company, product, device },
  });
  const sender = { userId: "secret-user", context: { device: { id: "secret-device" } } };
  await stage.send(group({ plan: "trial" }, sender), ...admin("a"), used("b"));
  for (let round = 0; round < 10; round++)
    await stage.send(viewed("tea", sender), viewed("tea"), used("secret-user"));
  fired();
  await stage.engine.erase("user_id:secret-user");
  expect((await read("product", "tea")).attributes).toEqual({ views: 10 });
  expect(await read("company", "acme")).toMatchObject({
    traits: { plan: "trial" },
    attributes: { seats: 2 },
  });
  await stage.wait(MINUTE);
  expect([await members("company.qualified"), await members("buyer"), fired()]).toEqual([[], [], []]);
  expect(await stored()).not.toMatch(/secret-(user|device)/);
});

test("erasing an entity removes its traits and unowned events, and a replay brings neither back", async () => {
  const { stage, read, members, stored } = await start();
  const unowned = group({ owner: "secret-name" }, { timestamp: iso(stage.now) });
  await stage.send(unowned, group({ plan: "trial" }, { userId: "a" }), used("b"), used("c"));
  expect(await stage.engine.eraseEntity({ type: "company", key: "acme" })).toBe(true);
  await stage.wait(MINUTE);
  await stage.send(unowned);
  expect(await read("company", "acme")).toMatchObject({ eventCount: 3, attributes: { seats: 3 } });
  expect([(await read("company", "acme")).traits, await members("company.qualified")]).toEqual([{}, []]);
  expect(await stored()).not.toContain("secret-name");
  await stage.send(group({ plan: "pro" }));
  expect((await read("company", "acme")).traits).toEqual({ plan: "pro" });
  expect(await stage.engine.eraseEntity({ type: "company", key: "nobody" })).toBe(false);
});

test("retention deletes an entity's events and references, and keeps its traits", async () => {
  const { stage, read, stored } = await start({ ...SETTINGS, retention: "2d" });
  await stage.send(
    group({ plan: "trial" }),
    group({ size: 3 }, { userId: "a" }),
    viewed("old-sku"),
    viewed("old-sku", {}),
  );
  for (let hours = 0; hours < 5 * 24; hours += 12) await stage.wait(12 * HOUR);
  expect(await read("company", "acme")).toMatchObject({
    traits: { plan: "trial", size: 3 },
    eventCount: 0,
    firstSeen: null,
  });
  expect(await read("product", "old-sku")).toBeUndefined();
  expect(await rowsOf(stage.store, "events")).toEqual([]);
  expect(await stored()).not.toContain("old-sku");
});

test.each(["retention", "an erasure"])(
  "%s keeps no trait of a duplicate that never counted",
  async (purge) => {
    const { stage, read } = await start({ ...SETTINGS, retention: "2d" });
    const copy = (plan: string) => group({ plan }, { userId: "a", messageId: "once" });
    await stage.send(copy("trial"));
    await stage.send(copy("pro"));
    if (purge === "an erasure") await stage.engine.erase("user_id:a");
    for (let hours = 0; hours < 5 * 24; hours += 12) await stage.wait(12 * HOUR);
    expect(await read("company", "acme")).toMatchObject({ traits: { plan: "trial" }, eventCount: 0 });
  },
);

test("a sync keeps a list equal to an audience of entities", async () => {
  const syncs = { crm: syncOf("company.qualified", { record: { email: { value: "key" } } }) };
  const { stage } = await start({ ...SETTINGS, syncs });
  const other = new ListStandIn();
  stage.onRequest = other.answer;
  const list = () => stage.wait(1000).then(() => other.list);
  await stage.send(group({ plan: "trial" }), used("a"), used("b"), used("c"));
  await expect.poll(list).toEqual(["acme"]);
  await stage.send(group({ plan: "pro" }));
  await expect.poll(list).toEqual([]);
});

test("a restore brings back entities with their kept traits, and a timer that fell due since fires", async () => {
  const source = await start();
  await source.stage.send(
    group({ plan: "trial" }, { userId: "gone" }),
    group({ size: 3 }),
    ...admin("a"),
    used("b"),
    used("c"),
  );
  await source.stage.engine.erase("user_id:gone");
  await source.stage.wait(DAY);
  await source.stage.send(used("a"));
  const stage = await restoredCopyOf(source.stage, 29.5 * DAY);
  await stage.settle();
  const [type] = stage.engine.config.definitions.entityTypes;
  expect(await stage.engine.entities.read(type, "acme")).toMatchObject({
    traits: { plan: "trial", size: 3 },
    eventCount: 5,
  });
  expect(stage.webhooks().map(({ type, user }) => `${type} ${user}`)).toEqual(["lapsed a"]);
});

test("an erasure takes a sender out of a large entity's rollup, and leaves no node that names them", async () => {
  const attributes = {
    views: { aggregate: "count" },
    viewers: { aggregate: "distinct", of: "ids.user_id" },
    first: { aggregate: "first", of: "ids.user_id", once_per: "type" },
  };
  const { stage, read, stored } = await start({ entities: { product: { ...product, attributes } } });
  for (let round = 0; round < 40; round++)
    await stage.send(viewed("tea", { userId: round % 8 ? `u${round}` : "secret-user" }), viewed("tea"));
  await stage.engine.erase("user_id:secret-user");
  const [head] = (await rowsOf(stage.store, "rollups"))
    .map(({ value }) => JSON.parse(value))
    .filter(({ edition }) => edition);
  // The part with `once_per` has gone, since another event may now count. The two others and the traits stay.
  expect(Object.keys(head.parts)).toHaveLength(3);
  const figures = { eventCount: 75, attributes: { views: 75, viewers: 36, first: "a" } };
  expect(await read("product", "tea")).toMatchObject(figures);
  await stage.wait(MINUTE);
  expect(await read("product", "tea")).toMatchObject(figures);
  expect(await stored()).not.toContain("secret-user");
});
