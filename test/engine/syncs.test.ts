import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { rowsOf } from "../support/harness.ts";
import { ListStandIn, syncOf } from "../support/list-stand-in.ts";
import { track } from "../support/messages.ts";
import { DAY, HOUR, MINUTE, Stage } from "../support/stage.ts";

function configWith(sync?: object) {
  return compileConfig({
    attributes: { orders: { event: "Order", aggregate: "count", window: "30d" } },
    audiences: { buyer: "orders > 0" },
    policies: { ads: { when: "consent.ads != false" } },
    syncs: sync ? { list: syncOf("buyer", { policy: "ads", batch: 100, ...sync }) } : {},
  });
}

const identify = (userId: string, email: string | null) => ({ type: "identify", userId, traits: { email } });
const buyer = (userId: string, email: string | null = `${userId}@x.y`) => [
  identify(userId, email),
  track(userId, "Order"),
];
const buyers = (count: number) => Array.from({ length: count }, (_, index) => buyer(`u${index}`)).flat();

async function start(sync: object | null = {}, other = new ListStandIn()) {
  const stage = await Stage.start(configWith(sync ?? undefined));
  stage.onRequest = other.answer;
  const status = async () => (await stage.engine.syncs.list())[0];
  /** Takes steps until the sync does nothing more, and lets its postponed records have their turn. */
  const run = async () => {
    await stage.settle();
    for (let quiet = 0, last = ""; quiet < (last.includes("sending") ? 100 : 4); ) {
      stage.now += 600;
      // On a shared store, a leap of the clock can cost the server its leases until its next heartbeat.
      await setTimeout(quiet / 4);
      await stage.engine.worker.step();
      const state = JSON.stringify([await status(), other.requests]);
      quiet = state === last ? quiet + 1 : 0;
      last = state;
    }
    return other.taken.splice(0);
  };
  return { stage, other, status, run };
}

test("a new sync sends the members that there are, in batches, and then each change", async () => {
  const { stage, other, status, run } = await start(null);
  await stage.send(...buyers(120), identify("browser", "b@x.y"), ...buyer("nameless", null));
  await stage.reopen(configWith({}));
  expect(await status()).toMatchObject({ state: "building", pending: 1 });
  const requests = await run();
  expect(other.list).toHaveLength(120);
  // A batch waits only a little to fill, so on a slow store it can be short.
  expect(requests.length).toBeLessThan(10);
  expect(Math.max(...requests.map((each) => each.split(",").length))).toBeLessThanOrEqual(100);
  expect(await status()).toMatchObject({ state: "current", sent: 120, pending: 0, error: null });

  await stage.send(track("browser", "Order"));
  expect(await run()).toEqual(["+b@x.y"]);
  await stage.send(identify("u1", "new@x.y"));
  expect(await run()).toEqual(["-u1@x.y", "+new@x.y"]);
  await stage.engine.consent.state("user_id:u2", "ads", false);
  expect(await run()).toEqual(["-u2@x.y"]);
  await stage.wait(31 * DAY);
  await run();
  expect([other.list, await status()]).toMatchObject([[], { sent: 0, pending: 0 }]);
  expect(await rowsOf(stage.store, "members")).toEqual([]);
});

test("a login, or a second owner of an address, sends nothing", async () => {
  const { stage, run } = await start();
  const guest = { anonymousId: "k" };
  await stage.send(
    { type: "identify", ...guest, traits: { email: "e@x.y" } },
    { type: "track", event: "Order", ...guest },
  );
  expect(await run()).toEqual(["+e@x.y"]);
  await stage.send({ ...identify("a", "e@x.y"), ...guest });
  expect(await run()).toEqual([]);
  await stage.send(...buyer("b", "e@x.y"), ...buyer("a", "e@x.y"));
  await stage.send(identify("a", null));
  expect(await run()).toEqual([]);
  await stage.send(identify("b", null));
  await stage.engine.consent.state("email:e@x.y", "ads", false);
  expect(await run()).toEqual(["-e@x.y"]);
});

test("a record that is refused holds up no other, is shown, and goes when it is retried", async () => {
  const { stage, other, status, run } = await start();
  other.fails = (emails) => (emails.includes("u7@x.y") ? 400 : undefined);
  await stage.send(...buyers(150));
  await run();
  expect(other.list).toHaveLength(149);
  expect(other.requests).toBeLessThan(20);
  expect(await status()).toMatchObject({
    state: "refused",
    sent: 149,
    pending: 1,
    refused: 1,
    error: "The endpoint answered 400.",
  });
  const [sync] = stage.engine.config.syncs;
  expect((await stage.engine.syncs.refused(sync, { limit: 9 })).items).toMatchObject([
    { change: "add", record: { email: "u7@x.y" } },
  ]);

  other.fails = () => undefined;
  await stage.engine.syncs.retry(sync);
  expect(await run()).toEqual(["+u7@x.y"]);
  expect(await status()).toMatchObject({ state: "current", refused: 0, error: null });
});

test.each([429, 401, 503, 400])(
  "while every request gets %i it backs off, and afterwards it catches up",
  async (code) => {
    const { stage, other, status, run } = await start({ batch: 1 });
    other.fails = () => code;
    await stage.send(...buyers(120));
    await run();
    expect(other.requests).toBeLessThan(60);
    expect(await status()).toMatchObject({ state: "waiting", pending: 120 });
    other.fails = () => undefined;
    await stage.wait(10 * MINUTE);
    await expect.poll(() => run().then(status), { timeout: MINUTE }).toMatchObject({ state: "current" });
    expect(other.list).toHaveLength(120);
  },
);

test("a refusal that the background has yet to see keeps a waiting record from being added", async () => {
  const { stage, other, run } = await start();
  other.fails = () => 503;
  await stage.send(...buyer("a"));
  await run();
  other.fails = () => undefined;
  // The statement is stored, and its work items are lost.
  const write = stage.store.write;
  stage.store.write = async () => {};
  await stage.engine.consent.state("user_id:a", "ads", false);
  stage.store.write = write;
  stage.now += 10 * MINUTE;
  expect(await run()).toEqual([]);
});

test("an erased member is removed however long that takes, and then nothing of them is left", async () => {
  const { stage, other, run } = await start();
  await stage.send(...buyer("a"));
  await run();
  other.fails = () => 503;
  await stage.engine.erase("user_id:a");
  for (const ms of [MINUTE, 40 * DAY]) {
    await stage.wait(ms);
    await run();
  }
  await stage.restart();
  other.fails = () => undefined;
  await stage.wait(HOUR);
  expect(await run()).toEqual(["-a@x.y"]);
  expect(await rowsOf(stage.store, "members")).toEqual([]);
});

test("another destination gets every record, and a sync that is removed forgets them all", async () => {
  const { stage, other, run } = await start();
  await stage.send(...buyers(3));
  await run();
  await stage.restart(configWith({ add: { url: "http://127.0.0.1/2/add" } }));
  expect(await run()).toEqual(["+u0@x.y,u1@x.y,u2@x.y"]);

  await stage.restart(configWith(undefined));
  for (let round = 0; round < 3; round++) await run();
  expect(
    (await rowsOf(stage.store, "members")).filter(({ partition }) => partition.startsWith("sync")),
  ).toEqual([]);
  other.held.clear();
  await stage.restart(configWith({}));
  await run();
  expect(other.list).toHaveLength(3);
});

test("a restore remembers what the other side holds, and removes whoever has left since", async () => {
  const source = await start();
  await source.stage.send(...buyer("old"));
  await source.stage.wait(20 * DAY);
  await source.stage.send(...buyer("new"));
  await source.run();
  await source.stage.engine.consent.state("user_id:other", "ads", false);
  let text = "";
  for await (const lines of source.stage.engine.backUp(new AbortController().signal)) text += lines;
  const [header, ...rows] = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

  const { stage, other, run } = await start({}, source.other);
  stage.now = source.stage.now + 15 * DAY;
  await stage.engine.restorer.begin(header);
  await stage.engine.restorer.add(header.id, rows.slice(0, -1));
  await stage.engine.restorer.finish(header.id);
  await stage.send(...buyer("other"));
  expect(await run()).not.toContain("-new@x.y");
  expect(other.list).toEqual(["new@x.y"]);
});

test("a list in which many records are bad gets all the others without a wait", async () => {
  const { stage, other, status, run } = await start({ batch: 50 });
  other.fails = (emails) => (emails.some((email) => email.includes("7@")) ? 400 : undefined);
  await stage.send(...buyers(500));
  await run();
  expect(await status()).toMatchObject({ state: "refused", sent: 450, refused: 50 });
});

test("a record that always gets a 500 is set aside", async () => {
  const { stage, other, status, run } = await start({ batch: 1 });
  other.fails = ([email]) => (email === "bad@x.y" ? 500 : undefined);
  await stage.send(...buyer("bad"));
  await run();
  await stage.wait(10_000);
  await run();
  await stage.send(...buyer("good"));
  expect(await run()).toEqual(["+good@x.y"]);
  expect(await status()).toMatchObject({ state: "refused", refused: 1 });
});

test("a login that changes a record removes the old one first", async () => {
  const record = { email: { value: "traits.email" }, name: { value: "traits.name" } };
  const { stage, run } = await start({ batch: 1, record });
  const guest = { anonymousId: "k" };
  await stage.send(
    { type: "identify", ...guest, traits: { email: "e@x.y" } },
    { type: "track", event: "Order", ...guest },
  );
  await run();
  await stage.send({ type: "identify", userId: "a", ...guest, traits: { email: "e@x.y", name: "Ann" } });
  expect(await run()).toEqual(["-e@x.y", "+e@x.y"]);
});

test("additions and removals that came in turn during an outage still go in batches", async () => {
  const { stage, other, run } = await start();
  await stage.send(...buyers(4));
  await run();
  other.fails = () => 503;
  for (const index of [0, 1, 2, 3]) {
    await stage.send(...buyer(`n${index}`));
    await stage.engine.consent.state(`user_id:u${index}`, "ads", false);
    await run();
  }
  other.fails = () => undefined;
  await stage.wait(10 * MINUTE);
  expect(await run()).toEqual(["-u0@x.y,u1@x.y,u2@x.y,u3@x.y", "+n0@x.y,n1@x.y,n2@x.y,n3@x.y"]);
});

test("a dry run does not show the record of someone who has been erased", async () => {
  const { stage, other, run } = await start();
  await stage.send(...buyer("a"));
  await run();
  other.fails = () => 503;
  await stage.engine.erase("user_id:a");
  const { config } = stage.engine;
  const planned = [];
  for await (const changes of stage.engine.previewSync(config, config.syncs[0])) planned.push(...changes);
  expect(planned).toEqual([{ change: "remove", record: null }]);
});
