import { expect, onTestFinished, test, vi } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { rowsOf } from "../support/harness.ts";
import { track } from "../support/messages.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { Stage } from "../support/stage.ts";
import { wiringOf } from "../support/test-engine.ts";

const webhook = { url: "http://127.0.0.1/", secret: SIGNING_SECRET };
const CONFIG = compileConfig({
  attributes: { balance: { event: "Paid", aggregate: "sum", of: "properties.amount" } },
  audiences: { in_credit: "balance > 0" },
  actions: {
    welcome: { on: { event: "Joined" }, cap: { count: 1 }, webhook },
    entered: { on: { entered: "in_credit" }, webhook },
    exited: { on: { exited: "in_credit" }, webhook },
  },
});
const DOWN = { error: "The endpoint answered 503." };
const joined = (userId: string) => track(userId, "Joined");
const sent = (stage: Stage) => stage.webhooks().toSorted((a, b) => a.id.localeCompare(b.id));
/** Each delivery once. On a shared store, settling takes long enough for one that fails to be tried again. */
const tried = (stage: Stage) => [...new Map(sent(stage).map((each) => [each.id, each])).values()];

/** `after` runs once the backup has given rows of that table. The background runs only while the backup waits. */
async function backUpFrom(stage: Stage, after: Record<string, () => Promise<unknown>> = {}) {
  const { log } = wiringOf(stage.engine);
  const lines = [];
  let steps = Promise.resolve();
  const { cursors } = log;
  log.cursors = async () => {
    log.cursors = cursors;
    steps = stage.settle();
    return log.cursors();
  };
  for await (const text of stage.engine.backUp(new AbortController().signal)) {
    await steps;
    lines.push(
      ...text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    );
    const [table] = Array.isArray(lines.at(-1)) ? lines.at(-1) : [];
    await after[table]?.();
    delete after[table];
  }
  expect(after).toEqual({});
  return { header: lines[0], rows: lines.slice(1, -1), trailer: lines.at(-1) };
}

async function load(stage: Stage, { header, rows }) {
  await stage.engine.restorer.begin(header);
  for (const row of rows) await stage.engine.restorer.add(header.id, [row]);
}

async function restored(source: Stage, backup) {
  const target = await Stage.start(CONFIG);
  target.now = source.now + 1;
  await load(target, backup);
  await target.engine.restorer.finish(backup.header.id);
  await target.settle();
  return target;
}

test("a restore sends what was waiting or given up, once, even if it is cut off at its very end", async () => {
  const source = await Stage.start(CONFIG);
  await source.send(joined("delivered"));
  source.webhooks();
  source.failure = { error: "The endpoint answered 410.", isFinal: true };
  await source.send(joined("given-up"));
  source.failure = DOWN;
  await source.send(joined("waiting"), track("waiting", "Paid", { amount: 1 }));
  const undelivered = tried(source);
  expect(undelivered).toHaveLength(3);
  const backup = await backUpFrom(source);
  expect(backup.trailer).toEqual({ rows: backup.rows.length });

  const target = await Stage.start(CONFIG);
  await load(target, backup);
  await target.settle();
  expect(sent(target)).toEqual([]);
  const { store } = target;
  const write = store.write.bind(store);
  const cutOff = vi.spyOn(store, "write").mockImplementation(async (rows) => {
    if (rows.some(({ key }) => key === "restoring")) throw new Error("cut off");
    return write(rows);
  });
  await expect(target.engine.restorer.finish(backup.header.id)).rejects.toThrow("cut off");
  cutOff.mockRestore();
  await target.restart();
  expect(sent(target)).toEqual(undelivered);

  await load(target, backup);
  await target.engine.restorer.finish(backup.header.id);
  await target.send(joined("delivered"), joined("given-up"), joined("waiting"));
  expect(sent(target)).toEqual([]);
  expect(await target.engine.deliveries.counts()).toEqual({ pending: 0, failed: 0 });
  expect((await target.engine.deliveries.failures({ limit: 10 })).items).toEqual([]);
  expect((await rowsOf(store, "deliveries")).map(({ value }) => value)).toEqual(["", "", "", ""]);
});

test("a restored delivery that fails is listed and retried, and an erasure cancels it", async () => {
  const source = await Stage.start(CONFIG);
  source.failure = DOWN;
  await source.send(joined("ann"), joined("bob"));
  const backup = await backUpFrom(source);
  const attemptsAtSource = sent(source);
  const target = await Stage.start(CONFIG);
  target.now = source.now + 1;
  target.failure = DOWN;
  await load(target, backup);
  await target.engine.restorer.finish(backup.header.id);
  await target.settle();
  const { deliveries } = target.engine;
  const attemptsAtTarget = sent(target);
  expect(new Set(attemptsAtTarget.map(({ user }) => user))).toEqual(new Set(["ann", "bob"]));
  const { items } = await deliveries.failures({ limit: 10 });
  expect(items).toHaveLength(2);
  for (const { id, attempts } of items)
    expect([...attemptsAtSource, ...attemptsAtTarget].filter((each) => each.id === id)).toHaveLength(
      attempts,
    );

  await target.engine.erase("user_id:ann");
  target.failure = undefined;
  target.webhooks();
  await target.wait(60_000);
  expect(sent(target)).toEqual([attemptsAtSource.find(({ user }) => user === "bob")]);
});

test("a cap and its delivery are both restored, however the firing crosses the backup", async () => {
  const source = await Stage.start(CONFIG);
  source.failure = DOWN;
  // The decision spends the cap, and the background has yet to make the delivery.
  expect(await source.decide(joined("early"))).toMatchObject([{ name: "welcome" }]);
  await source.receive([track("late", "Seen")]);
  const backup = await backUpFrom(source, { firings: () => source.receive([joined("late")]) });
  const undelivered = tried(source);
  expect(undelivered.map(({ user }) => user).sort()).toEqual(["early", "late"]);

  const target = await restored(source, backup);
  await target.send(joined("early"), joined("late"));
  expect(sent(target)).toEqual(undelivered);
});

test("nothing is sent or kept for someone who was erased before the backup ended", async () => {
  const source = await Stage.start(CONFIG);
  source.failure = DOWN;
  await source.send(joined("erased-before"), joined("erased-during"), joined("kept"));
  const erase = async (userId: string) => {
    await source.engine.erase(`user_id:${userId}`);
    source.now += 2000;
  };
  await erase("erased-before");
  const backup = await backUpFrom(source, { audit: () => erase("erased-during") });
  expect(JSON.stringify(backup)).not.toContain("erased-before");
  expect(JSON.stringify(backup.rows.filter(([table]) => table === "deliveries"))).toContain("erased-during");

  const target = await Stage.start(CONFIG);
  target.now = source.now;
  await load(target, backup);
  expect(JSON.stringify(await rowsOf(target.store, "deliveries"))).not.toContain('\\"erased');
  await target.engine.restorer.finish(backup.header.id);
  await target.wait(2000);
  expect(sent(target)).toMatchObject([{ user: "kept" }]);
});

test("an entry or exit after a restore never takes the id of one before it", async () => {
  const source = await Stage.start(CONFIG);
  source.failure = DOWN;
  const pay = async (stage: Stage, ...amounts: number[]) => {
    for (const amount of amounts) await stage.send(track("ann", "Paid", { amount }));
  };
  await pay(source, 1, -1, 1);
  const target = await restored(source, await backUpFrom(source));
  await pay(target, -1, 1);
  expect(new Set(sent(target).map(({ id }) => id)).size).toBe(5);
});

test("a backup does not wait for ever for a background that has stopped, and says what it lacks", async () => {
  const { engine } = await Stage.start(CONFIG);
  // Pauses end at once. The store's own timers keep their length.
  const { setTimeout } = globalThis;
  const pollMs = Math.max(50, wiringOf(engine).foundation.coordinator.settlingMs / 20);
  vi.stubGlobal("setTimeout", (end, ms, ...rest) => setTimeout(end, ms === pollMs ? 0 : ms, ...rest));
  onTestFinished(() => void vi.unstubAllGlobals());
  let last = "";
  for await (const text of engine.backUp(new AbortController().signal)) last = text;
  expect(JSON.parse(last)).toEqual({ rows: 0, isBehind: true });
});

test("an event that comes during a restore is added to the events that were restored before it", async () => {
  const config = compileConfig({
    attributes: { spend: { event: "Paid", aggregate: "sum", of: "properties.amount" } },
    audiences: { vip: "spend >= 1000" },
    actions: { promoted: { on: { entered: "vip" }, webhook } },
  });
  const source = await Stage.start(config);
  await source.send(track("ann", "Paid", { amount: 600 }));
  const backup = await backUpFrom(source);
  const target = await Stage.start(config);
  target.now = source.now + 1;
  await load(target, backup);
  await target.send(track("ann", "Paid", { amount: 600 }));
  await target.engine.restorer.finish(backup.header.id);
  await target.settle();
  expect(target.webhooks()).toMatchObject([{ type: "promoted", user: "ann" }]);
});
