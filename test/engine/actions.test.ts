import { describe, expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { CursorExpired } from "../../src/engine/audiences/feed.ts";
import { rowsOf, withNamespace } from "../support/harness.ts";
import { changesOf } from "../support/memberships.ts";
import { identify, login, page, track } from "../support/messages.ts";
import { DAY, HOUR, iso, MINUTE, Stage } from "../support/stage.ts";

const webhook = { url: "http://127.0.0.1/hooks", secret: "c2VjcmV0" };

function shop({ window = "30d", audiences = {}, actions = {}, backfill = false } = {}) {
  const attributes = {
    orders: { event: "Order", aggregate: "count", window },
    refunds: { event: "Refund", aggregate: "count" },
  };
  const settings = {
    attributes,
    audiences: { buyer: "orders > 0 && refunds == 0", ...audiences },
    actions: {
      hello: { on: { entered: "buyer" }, webhook, backfill },
      goodbye: { on: { exited: "buyer" }, webhook, backfill },
      ...actions,
    },
  };
  return compileConfig(withNamespace(settings));
}

const order = (sender) => track(sender, "Order");
const oldOrder = (stage: Stage, userId: string, age = 2 * DAY) =>
  order({ userId, timestamp: iso(stage.now - age) });
const sent = (stage: Stage) =>
  stage
    .webhooks()
    .map(({ type, user }) => `${type} ${user}`)
    .sort();
const told = async (stage: Stage) =>
  (await changesOf(stage.engine)).map(({ type, cause }) => `${type} by ${cause}`);

describe.each([false, true])("with backfill: %s", (backfill) => {
  const ifBackfill = (...webhooks: string[]) => (backfill ? webhooks : []);

  test("history updates the members, and is mailed only if asked for", async () => {
    const actions = { receipt: { on: { event: "Order" }, webhook, backfill } };
    const stage = await Stage.start(shop({ actions, backfill }));
    await stage.send(oldOrder(stage, "ann"), oldOrder(stage, "bob", DAY - MINUTE));
    expect(sent(stage)).toEqual(
      ["hello bob", "receipt bob", ...ifBackfill("hello ann", "receipt ann")].sort(),
    );
    expect((await told(stage)).sort()).toEqual(["entered by event", "entered by import"]);
  });

  test("so does a new audience", async () => {
    const stage = await Stage.start(shop());
    await stage.send(page("ann"), identify("bob", { plan: "pro" }));
    const actions = { welcome: { on: { entered: "free" }, webhook, backfill } };
    await stage.restart(shop({ audiences: { free: 'traits.plan != "pro"' }, actions }));
    expect([await told(stage), sent(stage)]).toEqual([["entered by definition"], ifBackfill("welcome ann")]);
    await stage.send(identify("bob", { plan: "free" }));
    expect(sent(stage)).toEqual(["welcome bob"]);
  });

  test.each([
    ["audience", { audiences: { buyer: "orders > 1" } }],
    ["attribute under an audience", { window: "1h" }],
  ])("so does an edited %s", async (_, edit) => {
    const stage = await Stage.start(shop({ backfill }));
    await stage.send(order("ann"));
    await stage.wait(2 * HOUR);
    stage.webhooks();
    await stage.restart(shop({ ...edit, backfill }));
    await stage.restart(shop({ backfill }));
    expect(await told(stage)).toEqual(["entered by event", "exited by definition", "entered by definition"]);
    expect(sent(stage)).toEqual(ifBackfill("goodbye ann", "hello ann"));
  });
});

test("editing one audience does not silence another", async () => {
  const stage = await Stage.start(shop({ window: "1d", audiences: { other: "orders > 5" } }));
  await stage.send(order("ann"));
  stage.webhooks();
  stage.now += 2 * DAY;
  await stage.restart(shop({ window: "1d", audiences: { other: "orders == 0" } }));
  expect(await told(stage)).toEqual(["entered by event", "exited by time", "entered by definition"]);
  expect(sent(stage)).toEqual(["goodbye ann"]);
});

test("history that changes nothing does not silence a later event", async () => {
  const stage = await Stage.start(shop());
  await stage.send(oldOrder(stage, "ann", 90 * DAY));
  await stage.send(order("ann"));
  expect(sent(stage)).toEqual(["hello ann"]);
});

test("history that comes with a login is not mailed", async () => {
  const stage = await Stage.start(shop());
  await stage.send(page("ann"));
  const timestamp = iso(stage.now - 2 * DAY);
  await stage.send(order({ anonymousId: "phone", timestamp }));
  await stage.send({ ...login("ann", "phone"), timestamp });
  expect([(await stage.profile("ann")).audiences, sent(stage)]).toEqual([["buyer"], []]);
});

test("a late event that no audience reads does not silence a live one beside it", async () => {
  const stage = await Stage.start(shop());
  await stage.send(track({ userId: "ann", timestamp: iso(stage.now - 2 * DAY) }, "App Opened"), order("ann"));
  expect([await told(stage), sent(stage)]).toEqual([["entered by event"], ["hello ann"]]);
});

test("nor does it beside history that the audience read long ago", async () => {
  const settings = {
    attributes: {
      orders: { event: "Order", aggregate: "count", window: "30d" },
      screens: { event: "screen", aggregate: "count" },
    },
    audiences: { buyer: "orders > 0", busy: "screens > 5" },
    actions: { hello: { on: { entered: "buyer" }, webhook } },
  };
  const stage = await Stage.start(compileConfig(settings));
  await stage.send(oldOrder(stage, "ann", 700 * DAY));
  await stage.send({ type: "screen", userId: "ann", timestamp: iso(stage.now - 2 * DAY) }, order("ann"));
  expect(sent(stage)).toEqual(["hello ann"]);
});

test("a profile that history alone has made enters by import, whatever the audience reads", async () => {
  const actions = { welcome: { on: { entered: "prospect" }, webhook } };
  const stage = await Stage.start(shop({ audiences: { prospect: "orders == 0" }, actions }));
  await stage.send(page({ userId: "ann", timestamp: iso(stage.now - 2 * DAY) }));
  expect([await told(stage), sent(stage)]).toEqual([["entered by import"], []]);
});

test("history that has been dealt with does not silence an order that comes with a login", async () => {
  const stage = await Stage.start(shop());
  await stage.send(page({ userId: "ann", timestamp: iso(stage.now - 90 * DAY) }));
  await stage.send(page({ anonymousId: "phone" }));
  await stage.send(order({ userId: "ann", anonymousId: "phone" }));
  expect(sent(stage)).toEqual(["hello ann"]);
});

test("history that the log has yet to get to is not mailed for a login that is ahead of it", async () => {
  const stage = await Stage.start(shop());
  await stage.send(page("ann"), page({ anonymousId: "phone" }));
  await stage.receive([login("ann", "phone")]);
  for (let commit = 0; commit < 70; commit++) await stage.receive([page(`other-${commit}`)]);
  await stage.send(oldOrder(stage, "ann"));
  expect([(await stage.profile("ann")).audiences, sent(stage)]).toEqual([["buyer"], []]);
});

test("a customer does not leave an audience of blank visitors again with each new device", async () => {
  const actions = { converted: { on: { exited: "prospect" }, webhook } };
  const stage = await Stage.start(shop({ audiences: { prospect: "orders == 0" }, actions }));
  const converted = () => sent(stage).filter((each) => each.startsWith("converted"));
  await stage.send(page({ anonymousId: "laptop" }));
  await stage.send(order({ userId: "ann", anonymousId: "laptop" }));
  expect(converted()).toEqual(["converted ann"]);
  await stage.send(page({ anonymousId: "phone" }));
  await stage.send(login("ann", "phone"));
  expect(converted()).toEqual([]);
});

test("a blank new device does not hide that a known person has entered", async () => {
  const actions = { lapsed: { on: { entered: "free" }, when: "traits.plan != null", webhook } };
  const stage = await Stage.start(shop({ audiences: { free: 'traits.plan != "pro"' }, actions }));
  await stage.send(identify("ann", { plan: "pro" }), page({ anonymousId: "phone" }));
  await stage.send(identify({ userId: "ann", anonymousId: "phone" }, { plan: "free" }));
  expect(sent(stage)).toEqual(["lapsed ann"]);
});

test("an action that is added, or put back, fires for nothing that waits in the backlog", async () => {
  const withGift = shop({ actions: { gift: { on: { event: "Order" }, backfill: true, webhook } } });
  const stage = await Stage.start(withGift);
  await stage.restart(shop());
  await stage.receive([oldOrder(stage, "ann")]);
  stage.now += MINUTE;
  await stage.restart(withGift);
  await stage.send(oldOrder(stage, "bob"));
  expect(sent(stage)).toEqual(["gift bob"]);
});

test("a repeat fires no action that was added after its first copy, and keeps what it did fire", async () => {
  const gift = { gift: { on: { event: "Signed Up" }, webhook } };
  const signUp = (userId: string) => track({ userId, messageId: "m1" }, "Signed Up");
  const stage = await Stage.start(shop());
  await stage.decide(signUp("ann"));
  await stage.send(signUp("bob"));
  await stage.wait(MINUTE);
  await stage.restart(shop({ actions: gift }));
  expect(await stage.decide(signUp("ann"))).toEqual([]);
  expect(await stage.decide(signUp("cy"))).toMatchObject([{ name: "gift" }]);
  await stage.send(signUp("bob"));
  expect(sent(stage)).toEqual(["gift cy"]);

  await stage.restart(shop());
  expect(await stage.decide(signUp("cy"))).toMatchObject([{ name: "gift" }]);
});

test("an erasure drops a waiting webhook that tells of the person, though its event is now another's", async () => {
  const stage = await Stage.start(shop({ actions: { ping: { on: { event: "Ping" }, webhook } } }));
  const { corrections, deliveries } = stage.engine;
  stage.failure = { error: "No." };
  await stage.send(login("ann", "laptop"), track({ anonymousId: "laptop" }, "Ping"));
  expect(sent(stage)).toEqual(["ping ann"]);
  await corrections.make("unlink", ["user_id:ann", "anonymous_id:laptop"]);
  await stage.engine.erase("user_id:ann");
  await stage.wait(MINUTE);
  expect([sent(stage), await deliveries.counts()]).toEqual([[], { pending: 0, failed: 0 }]);
  expect(
    (await rowsOf(stage.store, "deliveries")).filter(({ value }) => value !== "erased" && value !== ""),
  ).toEqual([]);
});

test("an erasure leaves the waiting webhook of someone who only shared a device", async () => {
  const stage = await Stage.start(shop());
  stage.failure = { error: "No." };
  await stage.send(order({ userId: "bob", anonymousId: "laptop" }));
  await stage.send(login("ann", "laptop"));
  await stage.engine.erase("user_id:ann");
  expect(new Set(sent(stage))).toEqual(new Set(["hello bob"]));
  stage.failure = undefined;
  await stage.wait(MINUTE);
  expect(sent(stage)).toEqual(["hello bob"]);
});

test.each([
  ["a new account", []],
  ["a known account", [page("ann")]],
])("someone who was in an audience before logging in to %s does not enter it again", async (_, earlier) => {
  const stage = await Stage.start(shop());
  await stage.send(...earlier, order({ anonymousId: "phone" }));
  await stage.send(login("ann", "phone"));
  expect(sent(stage)).toEqual(["hello phone"]);

  const [{ profile: visitor }, ...later] = await changesOf(stage.engine);
  const { id } = await stage.profile("ann");
  expect(later.filter(({ profile }) => profile === visitor)).toMatchObject([
    { type: "merged", into: id, cause: "identity" },
    { type: "exited", audience: "buyer", cause: "identity" },
  ]);
  expect(later.filter(({ profile }) => profile === id)).toMatchObject([
    { type: "entered", cause: "identity" },
  ]);
});

test("an exit that a merge causes fires once, however many of the parts were members", async () => {
  const stage = await Stage.start(shop());
  await stage.send(order("ann"), order({ anonymousId: "phone" }), track({ anonymousId: "laptop" }, "Refund"));
  expect(sent(stage)).toEqual(["hello ann", "hello phone"]);
  await stage.send(login("ann", "phone"), login("ann", "laptop"));
  await stage.restart();
  expect(sent(stage)).toEqual(["goodbye ann"]);
});

test("a member leaves at the instant that the last event slides out, and can enter again", async () => {
  const stage = await Stage.start(shop());
  await stage.send(order("ann"));
  await stage.wait(DAY);
  await stage.receive([order("ann")]);
  const slidesOutAt = stage.now + 30 * DAY;
  await stage.settle();
  const [first] = stage.webhooks();
  await stage.wait(slidesOutAt - 1 - stage.now);
  expect(sent(stage)).toEqual([]);
  await stage.wait(1);
  expect(stage.webhooks()).toMatchObject([{ type: "goodbye", timestamp: iso(slidesOutAt) }]);
  expect((await changesOf(stage.engine)).at(-1)).toMatchObject({ cause: "time", time: iso(slidesOutAt) });

  await stage.send(order("ann"));
  expect(stage.webhooks()).toMatchObject([{ type: "hello", id: expect.not.stringContaining(first.id) }]);
});

test("timers catch up after downtime", async () => {
  const stage = await Stage.start(shop({ window: "3d" }));
  for (const user of ["ann", "bob", "cy"]) {
    await stage.send(order(user));
    await stage.wait(HOUR);
  }
  stage.webhooks();
  stage.now += 3 * DAY - 90 * MINUTE;
  await stage.restart();
  expect(sent(stage)).toEqual(["goodbye ann", "goodbye bob"]);
  await stage.wait(HOUR);
  expect(sent(stage)).toEqual(["goodbye cy"]);
});

test("a cursor expires when a change after it is 7 days old", async () => {
  const stage = await Stage.start(shop());
  const { feed } = stage.engine;
  const before = await feed.cursorAt("latest");
  await stage.send(order("ann"));
  const after = await feed.cursorAt("latest");
  const next = async (cursor) => (await feed.read(structuredClone(cursor)).next()).value;
  await stage.wait(7 * DAY - HOUR);
  expect(await next(before)).toMatchObject({ type: "entered" });

  await stage.wait(2 * HOUR);
  await stage.send(order("bob"));
  await expect(next(before)).rejects.toThrow(CursorExpired);
  expect(await next(after)).toMatchObject({ profile: (await stage.profile("bob")).id });
  expect(await changesOf(stage.engine)).toHaveLength(1);
});

test("a delivery is given up after its last backoff, and forgotten 30 days later", async () => {
  const stage = await Stage.start(shop({ window: "365d" }));
  const { deliveries } = stage.engine;
  const listed = async () => (await deliveries.failures({ limit: 10 })).items;
  stage.failure = { error: "No." };
  await stage.send(order("ann"));
  const seconds = [1, 5, 30, 120, 600, 1800, ...[1, 3, 6, 12, 24].map((hours) => hours * 3600)];
  for (const wait of seconds) {
    const waitMs = Date.parse((await listed())[0].nextAttemptAt) - stage.now;
    expect(waitMs).toBeGreaterThanOrEqual(wait * 1000);
    expect(waitMs).toBeLessThanOrEqual(wait * 1100);
    await stage.wait(waitMs);
  }
  await stage.wait(29 * DAY);
  const [first, ...retries] = stage.webhooks();
  expect(retries).toEqual(seconds.map(() => first));
  expect(await listed()).toMatchObject([
    { id: first.id, state: "failed", attempts: 12, nextAttemptAt: null },
  ]);
  expect(await deliveries.counts()).toEqual({ pending: 0, failed: 1 });

  await stage.wait(DAY);
  expect([await listed(), await deliveries.counts()]).toEqual([[], { pending: 0, failed: 0 }]);
});
