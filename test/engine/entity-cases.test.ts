import { expect, onTestFinished, test, vi } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { TABLES } from "../../src/core/store.ts";
import { MembershipJob } from "../../src/engine/audiences/membership-job.ts";
import { rowsOf } from "../support/harness.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { restoredCopyOf } from "../support/restored-copy.ts";
import { DAY, iso, MINUTE, Stage } from "../support/stage.ts";
import { wiringOf } from "../support/test-engine.ts";
import { followingShop, withEntityActions } from "./entity-stories.ts";

// Corners that the property tests reach only after many runs.

const used = (userId: string, more = {}) => ({
  type: "track",
  event: "Used",
  userId,
  context: { groupId: "acme" },
  ...more,
});
const plan = (name: string, more = {}) => ({
  type: "group",
  context: { groupId: "acme" },
  traits: { plan: name },
  ...more,
});
const configOf = (shop = {}) => compileConfig(withEntityActions(followingShop(shop)));

async function start() {
  const stage = await Stage.start(configOf());
  const reload = async (shop: object) => {
    stage.now++;
    await stage.engine.reconfigure(configOf(shop));
    await stage.wait(MINUTE);
  };
  const fired = () => stage.webhooks().filter(({ type }) => !type.endsWith("__backfill"));
  const members = async (audience: string) =>
    (await stage.engine.lists.members(audience, { limit: 10 })).items.map(({ id }) => id);
  return { stage, reload, fired, members };
}

test("a company that has only its traits left can still leave an audience", async () => {
  const { stage, members } = await start();
  await stage.send(plan("pro", { userId: "a" }), used("a"));
  await stage.engine.erase("user_id:a");
  await stage.wait(MINUTE);
  stage.webhooks();
  const settings = followingShop();
  settings.entities.company.audiences.paying = 'traits.plan == "team"';
  await stage.engine.reconfigure(compileConfig(withEntityActions(settings)));
  await stage.settle();
  expect(stage.webhooks().map(({ type }) => type)).toEqual(["exited__company_paying__backfill"]);
  expect(await members("company.paying")).toEqual([]);
});

test("a company that a change of key has removed and brought back fires under new ids", async () => {
  const { stage, reload, fired } = await start();
  const ids = [];
  for (let round = 0; round < 2; round++) {
    await stage.send(plan("pro"));
    await stage.send(plan("free"));
    ids.push(...fired().map(({ id }) => id));
    await reload({ key: "ids.user_id" });
    await reload({});
  }
  expect(new Set(ids).size).toBe(4);
});

test("a company that only the earlier key had named is listed once the new key names it", async () => {
  const { stage, reload, members } = await start();
  await stage.send(used("a"));
  await reload({ key: "properties.account" });
  await stage.send(plan("pro", { properties: { account: "acme" } }));
  expect(await members("company.paying")).toEqual(["acme"]);
});

test("a new key is the cause of its companies' entries, though the lists hear of them only after the build", async () => {
  const { stage } = await start();
  await stage.send(plan("pro", { userId: "a" }));
  const cursor = await stage.engine.feed.cursorAt("latest");
  const stalled = vi.spyOn(MembershipJob.prototype, "step").mockResolvedValue(false);
  onTestFinished(() => stalled.mockRestore());
  await stage.engine.reconfigure(configOf({ key: "ids.user_id" }));
  while (stage.engine.config.building.length > 0) {
    stage.now += MINUTE;
    await stage.engine.worker.step();
  }
  stalled.mockRestore();
  await stage.settle();
  const entries = [];
  for await (const { type, audience, cause } of stage.engine.feed.read(cursor))
    if (type === "entered" && audience === "company.paying") entries.push(cause);
  expect(entries).toEqual(["definition"]);
});

test("a company's history does not hide the live event of one of its people", async () => {
  const { stage, fired } = await start();
  await stage.send(used("a"));
  await stage.receive([used("b", { timestamp: iso(stage.now - 2 * DAY) })]);
  await stage.send({ type: "identify", userId: "a", traits: { role: "admin" } });
  expect(fired().map(({ type, user }) => `${type} ${user}`)).toEqual(["entered__buyer a"]);
});

test("erasing a person with several identifiers leaves no reference to any of them", async () => {
  const { stage } = await start();
  const devices = ["phone", "laptop", "tablet"];
  await stage.send(
    ...devices.flatMap((anonymousId) => [used("", { anonymousId }), used("a", { anonymousId })]),
  );
  await stage.engine.erase("user_id:a");
  await stage.wait(MINUTE);
  expect([await rowsOf(stage.store, "events"), await rowsOf(stage.store, "members")]).toEqual([[], []]);
});

test("nothing is left of a company whose only events had expired when they came", async () => {
  const stage = await Stage.start(compileConfig({ ...followingShop(), retention: "2d" }));
  const old = { timestamp: iso(stage.now - 9 * DAY) };
  await stage.send(used("", old), used("a", old));
  await stage.wait(11 * MINUTE);
  expect([await rowsOf(stage.store, "events"), await rowsOf(stage.store, "members")]).toEqual([[], []]);
});

test("someone whom history has already put in an audience does not enter it by moving to another company", async () => {
  const { stage, fired } = await start();
  const atBolt = { context: { groupId: "bolt" } };
  await stage.send(used("a"), used("c", atBolt), used("d", atBolt));
  fired();
  await stage.receive([used("b", { timestamp: iso(stage.now - 2 * DAY) })]);
  await stage.send(used("a", atBolt));
  expect(fired()).toEqual([]);
});

test.each([
  ["before", ["entered__at_big phone"]],
  ["with", ["entered__at_big a"]],
])("a device whose company grows %s its login fires once", async (when, expected) => {
  const { stage, fired } = await start();
  await stage.send(used("", { anonymousId: "phone" }), used("b"), { type: "page", userId: "a" });
  await stage.receive([used("c")]);
  if (when === "before") await stage.settle();
  await stage.send({ type: "page", userId: "a", anonymousId: "phone" });
  const own = fired().filter(({ user }) => ["a", "phone"].includes(user));
  expect(own.map(({ type, user }) => `${type} ${user}`)).toEqual(expected);
});

test("someone whose event is sent again during a build is still among their company's people", async () => {
  const stage = await Stage.start(compileConfig({}));
  const repeated = used("a", { messageId: "m", timestamp: iso(stage.now) });
  await stage.send({ type: "page", userId: "b" }, repeated);
  await stage.engine.reconfigure(configOf());
  await stage.send(repeated);
  const { entities, config } = stage.engine;
  const { items } = await entities.people(config.definitions.entityTypes[0], "acme", { limit: 10 });
  expect(items.map(({ identifiers }) => identifiers[0].value)).toEqual(["a"]);
});

test("a restore keeps an ignored sender's events, since their entities count them", async () => {
  const entities = { company: { key: "context.groupId" } };
  const stage = await Stage.start(compileConfig({ entities }));
  await stage.send(used("bot"), used("a"));
  await stage.restart(compileConfig({ entities, identity: { ignore: ["bot"] } }));
  const { engine } = await restoredCopyOf(stage);
  expect((await engine.entities.read(engine.config.definitions.entityTypes[0], "acme")).eventCount).toBe(2);
});

const webhook = { url: "http://127.0.0.1/", secret: SIGNING_SECRET };
const products = { product: { key: "properties.sku" } };
const viewed = (userId: string, sku: unknown) => ({
  type: "track",
  event: "Viewed",
  userId,
  properties: { sku },
});
const entityOf = ({ engine }: Stage, key: string) =>
  engine.entities.read(engine.config.definitions.entityTypes[0], key);
const everything = async ({ store }: Stage) =>
  JSON.stringify(await Promise.all(TABLES.map((table) => rowsOf(store, table))));

test("events with long lists of keys take several commits, and a request may have only so many", async () => {
  const stage = await Stage.start(compileConfig({ entities: products }));
  const skus = Array.from({ length: 1000 }, (_, index) => `s${index}`);
  await stage.receive(Array.from({ length: 7 }, () => viewed("a", skus)));
  expect((await entityOf(stage, "s999")).eventCount).toBe(7);
  expect((await rowsOf(stage.store, "work")).length).toBeGreaterThan(2);
  wiringOf(stage.engine).eventWriter.write = async () => {};
  const { accepted, rejected } = await stage.receive([
    ...Array(101).fill(viewed("a", skus)),
    viewed("a", "one"),
  ]);
  expect([accepted, rejected]).toEqual([
    101,
    [{ index: 100, reason: expect.stringContaining("100,000 entities") }],
  ]);
});

test("a build that is cut off goes on from its last record, or begins again if that anchor has gone", async () => {
  const stage = await Stage.start(compileConfig({}));
  await stage.send(...["a", "b", "c", "d"].map((user) => viewed(user, "tea")));
  const anchors = (await rowsOf(stage.store, "events")).map(({ partition }) => partition);
  const counts = [];
  for (const [place, anchorKey] of [anchors[2], "gone"].entries()) {
    await stage.reopen(compileConfig({ entities: { [`product${place}`]: products.product } }));
    const progress = { before: "~", anchorKey };
    await wiringOf(stage.engine).foundation.editions.change((all) =>
      all.map((each) => ({ ...each, progress })),
    );
    await stage.settle();
    counts.push((await entityOf(stage, "tea")).eventCount);
  }
  expect(counts).toEqual([2, 4]);
});

test("after a restart with a new type, an action that now reads it goes on as it was", async () => {
  const thanks = { on: { event: "Viewed" }, payload: "before", webhook };
  const stage = await Stage.start(compileConfig({ actions: { thanks } }));
  await stage.receive([viewed("a", "tea")]);
  await stage.reopen(
    compileConfig({ entities: products, actions: { thanks: { ...thanks, payload: { value: "product" } } } }),
  );
  expect(stage.engine.config.actions).toHaveLength(1);
  await stage.settle();
  expect(stage.webhooks()).toHaveLength(1);
  expect(await everything(stage)).not.toContain(SIGNING_SECRET);
});

test("a store that recorded no definitions keeps those that do not read the new type", async () => {
  const stage = await Stage.start(compileConfig({ audiences: { all: "true" } }));
  await stage.send(viewed("a", "tea"));
  await stage.store.write([{ table: "meta", partition: "installation", key: "in force", value: undefined }]);
  await stage.reopen(
    compileConfig({ entities: products, audiences: { all: "true", some: "product != null" } }),
  );
  expect((await stage.profile("a")).audiences).toEqual(["all"]);
});

test("a device that goes with its only user takes its records and its webhooks along", async () => {
  const entities = { device: { key: "ids.device_id", audiences: { seen: "true" } } };
  const tell = { on: { entered: "device.seen" }, payload: { value: "key" }, webhook };
  const stage = await Stage.start(compileConfig({ entities, actions: { tell } }));
  stage.failure = { error: "The endpoint answered 503." };
  await stage.send({ type: "page", userId: "a", context: { device: { id: "secret-device" } } });
  // On a shared store, enough time passes for the webhook to be tried again.
  expect(new Set(stage.webhooks().map(({ id }) => id)).size).toBe(1);
  expect(await everything(stage)).toContain("secret-device");
  await stage.engine.erase("user_id:a");
  await stage.wait(MINUTE);
  expect(await everything(stage)).not.toContain("secret-device");
});

test("a rollup lets go of an entity's expired inputs, and a trait that is too large counts as null", async () => {
  const attributes = { viewers: { aggregate: "distinct", of: "ids.user_id" } };
  const entities = { product: { ...products.product, traits_from: "Viewed", attributes } };
  const stage = await Stage.start(compileConfig({ retention: "5d", entities }));
  await stage.send(viewed("secret-user", "tea"));
  await stage.wait(3 * DAY);
  for (let round = 0; round < 10; round++) await stage.send(viewed("a", "tea"), viewed("b", "tea"));
  await stage.send({ ...viewed("a", "tea"), properties: { sku: "tea", long: "x".repeat(5000) } });
  for (let day = 0; day < 4; day++) await stage.wait(DAY);
  const { traits, attributes: figures } = await entityOf(stage, "tea");
  expect([traits, figures]).toEqual([{ sku: "tea" }, { viewers: 2 }]);
  expect(await everything(stage)).not.toContain("secret-user");
});
