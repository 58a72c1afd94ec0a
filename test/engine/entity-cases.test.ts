import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { rowsOf } from "../support/harness.ts";
import { restoredCopyOf } from "../support/restored-copy.ts";
import { DAY, iso, MINUTE, Stage } from "../support/stage.ts";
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
