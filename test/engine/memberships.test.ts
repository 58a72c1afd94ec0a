import fc from "fast-check";
import { expect, test } from "vitest";
import { StoreUnavailable } from "../../src/core/store.ts";
import { Reference } from "../reference/reference.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { changesOf, expectTrueLists } from "../support/memberships.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { config, linking, message, START, tangledConfig } from "./stories.ts";

const MINUTE_MS = 60_000;
const weighted = (weight, record) => ({ weight, arbitrary: fc.record(record) });
const kind = fc.constant;

/** All together they stay within the feed's seven days. */
const wait = fc.constantFrom(1, 30 * MINUTE_MS, 30 * MINUTE_MS - 1, 240 * MINUTE_MS, 1440 * MINUTE_MS);

function storyOf(configs, messages) {
  const step = fc.oneof(
    weighted(8, { kind: kind("send"), messages: fc.array(messages, { minLength: 1, maxLength: 4 }) }),
    weighted(3, { kind: kind("work") }),
    weighted(2, {
      kind: kind("work, and fail"),
      fates: fc.array(fc.constantFrom("lands", "lost", "unacknowledged")),
    }),
    weighted(3, { kind: kind("check") }),
    weighted(3, { kind: kind("wait"), ms: wait }),
    weighted(1, { kind: kind("restart") }),
    weighted(1, { kind: kind("redefine"), config: configs }),
  );
  return fc.tuple(configs, fc.array(step, { minLength: 15, maxLength: 45, size: "max" }));
}

/** Resolves to the kinds of change that it saw. */
async function play([firstConfig, steps]) {
  const harness = await Harness.start(firstConfig);
  const { store } = harness;
  harness.now = START + 1;
  const reference = new Reference(withNamespace(firstConfig));
  const check = async () => {
    await harness.settle();
    return expectTrueLists(harness.engine, reference.profiles(harness.now));
  };
  for (const [number, step] of steps.entries()) {
    if (step.kind === "send") {
      const batch = step.messages.map((each, index) => ({ ...each, messageId: `m${number}-${index}` }));
      reference.receive({ batch }, harness.now);
      await harness.send(batch);
    }
    if (step.kind === "work") await harness.engine.worker.step();
    if (step.kind === "work, and fail" && store instanceof MemoryStore) {
      const fates = [...step.fates];
      store.fate = () => fates.pop() ?? "lands";
      await harness.engine.worker.step().catch((error) => expect(error).toBeInstanceOf(StoreUnavailable));
      store.fate = () => "lands";
    }
    if (step.kind === "check") await check();
    if (step.kind === "wait") harness.now = Math.min(harness.now + step.ms, START + 6 * 1440 * MINUTE_MS);
    if (step.kind === "redefine") reference.config = withNamespace(step.config);
    if (step.kind === "restart" || step.kind === "redefine") await harness.restart(reference.config);
  }
  return (await check()).flatMap(({ type, cause }) => [type, cause]);
}

async function kindsOfChange(story, runs: number) {
  const kinds = new Set();
  const property = fc.asyncProperty(story, async (told) => {
    for (const seen of await play(told)) kinds.add(seen);
  });
  await fc.assert(property, seeded(engineRuns(runs, 4)));
  return [...kinds];
}

test("lists and feed follow events, the clock and changed definitions", async () => {
  const kinds = await kindsOfChange(storyOf(config, message), 40);
  expect(kinds).toEqual(
    expect.arrayContaining([
      "entered",
      "exited",
      ...(IS_EMBEDDED ? ["definition", "import", "identity", "event", "time"] : []),
    ]),
  );
});

test("lists and feed follow merges, splits, crowds and tangles", async () => {
  expect(await kindsOfChange(storyOf(tangledConfig, linking), 60)).toEqual(
    expect.arrayContaining(["merged", "split"]),
  );
});

test("a tangle that forms at one end of a cluster splits a profile at the other", async () => {
  const settings = {
    attributes: { events: { aggregate: "count" } },
    audiences: { busy: "events > 1", lone: "events == 1" },
  };
  const link = (anonymousId: string, id: string) => ({
    type: "page",
    anonymousId,
    context: { device: { id } },
  });
  const login = (userId: string, anonymousId: string) => ({ type: "page", userId, anonymousId });
  // Ten accounts' cookies are on one device. The first account also owns a cookie two links further out.
  const batch = [...Array(10).keys()].flatMap((number) => [
    login(`u${number}`, `c${number}`),
    link(`c${number}`, "hub"),
  ]);
  batch.push(link("c0", "tablet"), link("far", "tablet"), login("u10", "c10"));
  const harness = await Harness.start(settings);
  const reference = new Reference(withNamespace(settings));
  for (const events of [batch, [link("c10", "hub")]]) {
    reference.receive({ batch: events }, harness.now);
    await harness.send(events);
    await harness.settle();
    await expectTrueLists(harness.engine, reference.profiles(harness.now));
  }
  expect((await harness.profile("anonymous_id:far"))?.identifiers).toHaveLength(1);
  const { items } = await harness.engine.lists.members("busy", { limit: 100 });
  expect(items).toHaveLength(11);
});

test("an import is known for one even if a timer gets to its profile before the log does", async () => {
  const harness = await Harness.start({
    attributes: {
      orders: { event: "Order", aggregate: "count" },
      visits: { event: "Visit", aggregate: "count", window: "30m" },
    },
    audiences: { vip: "orders >= 2", active: "visits > 0" },
  });
  const track = (event: string, who: object, timestamp?: string) => ({
    type: "track",
    event,
    ...who,
    timestamp,
  });
  await harness.send([track("Visit", { userId: "A" }), track("Other", { anonymousId: "c" })]);
  await harness.settle();
  for (let commit = 1; commit <= 70; commit++) await harness.send([track("Other", { userId: commit })]);
  await harness.send([1, 2].map(() => track("Order", { userId: "A", anonymousId: "c" }, "2020-01-01")));
  harness.now += 31 * MINUTE_MS;
  await harness.settle();
  const changes = await changesOf(harness.engine);
  expect(changes.filter(({ audience }) => audience === "vip")).toMatchObject([{ cause: "import" }]);
});

test("news that can fire a webhook goes ahead of a backlog, and a restart loses none of the rest", async () => {
  const settings = {
    attributes: { orders: { event: "Order", aggregate: "count" } },
    audiences: { buyers: "orders > 0" },
    actions: {
      tell: { on: { entered: "buyers" }, webhook: { url: "http://127.0.0.1:9/", secret: "c2VjcmV0" } },
    },
  };
  const harness = await Harness.start(settings, new MemoryStore());
  const buyers = async () =>
    (await harness.engine.lists.members("buyers", { limit: 1000 })).items.map(({ id }) => id);
  for (let commit = 0; commit < 10; commit++) {
    const history = { type: "track", event: "Order", timestamp: "2020-01-01" };
    await harness.send([...Array(50).keys()].map((user) => ({ ...history, userId: `u${commit}-${user}` })));
  }
  await harness.send([{ type: "track", event: "Order", userId: "live" }]);
  await harness.engine.worker.step();
  expect(await buyers()).toContain((await harness.profile("user_id:live"))?.id);
  expect((await buyers()).length).toBeLessThan(200);

  await harness.restart(settings);
  await harness.settle();
  expect(await buyers()).toHaveLength(501);
});

test("the status says how long the oldest event or timer has waited, however many there are", async () => {
  const harness = await Harness.start({
    attributes: { recent: { aggregate: "count", window: "1h" } },
    audiences: { active: "recent > 0" },
  });
  const secondsBehind = async () => (await harness.engine.status()).backlogSeconds;
  await harness.settle();
  for (let sent = 0; sent < 40; sent++) {
    await harness.send([{ type: "page", userId: "A" }]);
    harness.now += 1000;
  }
  expect(await secondsBehind()).toBe(40);
  await harness.settle();
  expect(await secondsBehind()).toBe(0);

  harness.now += 65 * MINUTE_MS;
  expect(await secondsBehind()).toBeGreaterThanOrEqual(300);
  await harness.settle();
  expect(await secondsBehind()).toBe(0);
});
