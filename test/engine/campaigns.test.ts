import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { rowsOf } from "../support/harness.ts";
import { track } from "../support/messages.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { DAY, HOUR, MINUTE, Stage } from "../support/stage.ts";

const webhook = { url: "http://127.0.0.1/", secret: SIGNING_SECRET };
const DOWN = { error: "The endpoint answered 503." };

function configWith(actions: object, more = {}) {
  return compileConfig({
    attributes: { orders: { event: "Order", aggregate: "count" } },
    audiences: { buyer: "orders > 0" },
    policies: {
      mail: { when: "consent.email != false", cap: { count: 2, window: "7d" } },
      once: { cap: { count: 1 } },
    },
    actions,
    ...more,
  });
}

const start = (actions: object, more = {}) => Stage.start(configWith(actions, more));
const sent = (stage: Stage) => stage.webhooks().map(({ type }) => type);
const recordsOf = async (stage: Stage, userId: string) =>
  (await stage.engine.firingsOf(`user_id:${userId}`, { limit: 100 }))?.items;
const outcomes = async (stage: Stage, userId: string) =>
  (await recordsOf(stage, userId)).map(({ action, outcome, reason }) =>
    [action, outcome, reason].filter(Boolean).join(" "),
  );
const resultsOf = (stage: Stage) =>
  stage.engine.results(stage.engine.config.actions[0], new AbortController().signal);
const users = (count: number) => Array.from({ length: count }, (_, index) => `u${index}`);

test("three actions share one cap, and each suppression says why", async () => {
  const on = (event: string, more = {}) => ({ on: { event }, policy: "mail", webhook, ...more });
  const stage = await start({ a: on("A", { cap: { count: 1 } }), b: on("B"), c: on("C") });
  for (const event of ["A", "A", "B", "C"]) await stage.send(track("u", event));
  await stage.wait(8 * DAY);
  await stage.send(track("u", "C"));
  await stage.engine.consent.state("user_id:u", "email", false);
  await stage.send(track("u", "B"));
  expect(sent(stage)).toEqual(["a", "b", "c"]);
  expect((await outcomes(stage, "u")).reverse()).toEqual([
    ...[
      "a fired",
      "a suppressed cap",
      "b fired",
      "c suppressed policy_cap",
      "c fired",
      "b suppressed policy",
    ],
  ]);
});

test.each([
  { listed: ["entry", "order"], places: 1 },
  { listed: ["order", "entry"], places: 1 },
  { listed: ["exit", "order"], places: 1 },
  { listed: ["order", "entry", "thanks", "exit"], places: 2 },
  { listed: ["entry", "order", "exit", "thanks"], places: 3 },
])(
  "of the actions that one event triggers, the first $places of $listed get the places",
  async ({ listed, places }) => {
    const order = { event: "Order" };
    const triggers = { entry: { entered: "buyer" }, exit: { exited: "prospect" }, order, thanks: order };
    const stage = await start(
      Object.fromEntries(listed.map((name) => [name, { on: triggers[name], policy: "few", webhook }])),
      {
        audiences: { buyer: "orders > 0", prospect: "orders == 0" },
        policies: { few: { cap: { count: places } } },
      },
    );
    // With this many people, an event and its update fall into different steps. A cookie may be in another shard too.
    const people = users(80);
    await stage.send(...people.map((user) => ({ ...track(user, "Seen"), anonymousId: `cookie-${user}` })));
    const byCookie = (user: string) => ({ type: "track", event: "Order", anonymousId: `cookie-${user}` });
    await stage.send(...people.map((user, index) => (index % 2 ? track(user, "Order") : byCookie(user))));
    expect(
      stage
        .webhooks()
        .map(({ user, type }) => `${user} ${type}`)
        .sort(),
    ).toEqual(people.flatMap((user) => listed.slice(0, places).map((name) => `${user} ${name}`)).sort());
  },
);

test("concurrent decisions never pass a shared cap", async () => {
  const stage = await start({
    a: { on: { event: "A" }, policy: "mail" },
    b: { on: { event: "B" }, policy: "mail" },
  });
  const answers = await Promise.all([..."ABABABAB"].map((event) => stage.decide(track("u", event))));
  expect(answers.flat()).toHaveLength(2);
});

test("a retry is cancelled once the person has refused, and so is a delivery that expires", async () => {
  const stage = await start({ a: { on: { event: "A" }, policy: "mail", expires: "6h", webhook } });
  stage.failure = DOWN;
  await stage.send(track("refuses", "A"), track("waits", "A"));
  await stage.engine.consent.state("user_id:refuses", "email", false);
  stage.webhooks();
  await stage.wait(HOUR);
  expect(new Set(stage.webhooks().map(({ user }) => user))).toEqual(new Set(["waits"]));
  stage.failure = undefined;
  await stage.wait(6 * HOUR);
  expect(sent(stage)).toEqual([]);
  expect([await outcomes(stage, "refuses"), await outcomes(stage, "waits")]).toEqual([
    ["a cancelled policy"],
    ["a cancelled expired"],
  ]);
  expect(await stage.engine.deliveries.counts()).toEqual({ pending: 0, failed: 0 });
});

test("an operator's retries use up no automatic attempt, and can be of all that match a filter", async () => {
  const stage = await start({ a: { on: { event: "A" }, webhook }, b: { on: { event: "A" }, webhook } });
  const { deliveries } = stage.engine;
  stage.failure = DOWN;
  await stage.send(track("u", "A"));
  for (let wait = 0; wait < 5; wait++) await stage.wait(HOUR);
  const failureOf = async (action: string) => (await deliveries.failures({ limit: 9, action })).items[0];
  const [before, other] = [await failureOf("a"), await failureOf("b")];
  for (let retry = 0; retry < 12; retry++) {
    expect(await deliveries.retryAll({ action: "a" })).toBe(1);
    await stage.wait(1);
    await expect
      .poll(() => stage.settle().then(() => failureOf("a")))
      .toMatchObject({ attempts: before.attempts + retry + 1 });
  }
  expect(await failureOf("a")).toMatchObject({ state: "retrying", nextAttemptAt: before.nextAttemptAt });
  expect(await failureOf("b")).toEqual(other);
  expect([
    (await deliveries.failures({ limit: 1 })).total,
    (await deliveries.failures({ limit: 1, state: "failed" })).total,
  ]).toEqual([2, 0]);
});

test("a record keeps what was read then, through an edit, later events and a login", async () => {
  const actions = {
    thanks: {
      on: { entered: "buyer" },
      when: "traits.plan == null",
      policy: "mail",
      payload: { n: { value: "orders" } },
      webhook,
    },
  };
  const stage = await start(actions);
  await stage.send({ type: "track", event: "Order", anonymousId: "k" });
  await stage.restart(configWith(actions, { audiences: { buyer: "orders > 5" } }));
  await stage.send({ ...track("u", "Order"), anonymousId: "k" });
  expect(await recordsOf(stage, "u")).toMatchObject([
    {
      ...{
        outcome: "fired",
        delivery: "delivered",
        payload: { n: 1 },
        trigger: { type: "entered", audience: "buyer" },
      },
      terms: [
        { condition: "audience buyer", expression: "orders > 0", value: true, values: { orders: 1 } },
        { condition: "when", values: { "traits.plan": null } },
        { condition: "policy mail", values: { "consent.email": null } },
      ],
    },
  ]);
});

test("an old firing does not turn pending when its action gains a webhook", async () => {
  const stage = await start({ a: { on: { event: "A" } } });
  await stage.decide(track("u", "A"));
  await stage.engine.firings.idle();
  await stage.settle();
  await stage.restart(configWith({ a: { on: { event: "A" }, webhook } }));
  expect([(await stage.engine.firings.list({ limit: 9 })).items, await recordsOf(stage, "u")]).toMatchObject([
    [{ delivery: null }],
    [{ delivery: null }],
  ]);
});

test("only the latest suppressions are kept, all are counted, and pages list each record once", async () => {
  const stage = await start({ a: { on: { event: "A" }, cap: { count: 3 } } });
  for (let index = 0; index < 150; index++)
    await stage.decide({ ...track("u", "A"), messageId: `m${index}` });
  const listed = [];
  let page = { next: "" };
  while (page.next !== undefined) {
    page = await stage.engine.firingsOf("user_id:u", { limit: 2, cursor: page.next });
    listed.push(...page.items.map(({ trigger }) => Number(trigger.eventId.slice(1))));
  }
  expect(listed).toEqual([...Array.from({ length: 20 }, (_, index) => 149 - index), 2, 1, 0]);
  expect([page.suppressed, (await resultsOf(stage)).firings]).toMatchObject([
    { a: 147 },
    { triggered: 150, suppressed: 147, fired: 3 },
  ]);
  expect((await rowsOf(stage.store, "audit")).length).toBeLessThan(100);
});

test("erasing any identifier that a record lists removes it, and so does the retention", async () => {
  const stage = await start({ a: { on: { event: "A" }, webhook } }, { retention: "3d" });
  await stage.send({ ...track("first", "A"), anonymousId: "laptop" }, track("other", "A"));
  await stage.send({ ...track("second", "Seen"), anonymousId: "laptop" });
  await stage.engine.erase("user_id:second");
  expect([await outcomes(stage, "first"), await outcomes(stage, "other")]).toEqual([[], ["a fired"]]);
  for (let day = 0; day < 12; day++) {
    await stage.wait(DAY / 2);
    await stage.send(track("other", "Seen"));
  }
  expect(await outcomes(stage, "other")).toEqual([]);
  expect((await rowsOf(stage.store, "audit")).filter(({ partition }) => partition !== "all")).toEqual([]);
});

test("people keep their arm through a login, and one that is held out spends no shared cap", async () => {
  const stage = await start({
    offer: {
      on: { event: "Cart" },
      holdout: 50,
      policy: "once",
      cap: { count: 5 },
      goal: { event: "Order", of: "properties.total", within: "1d" },
      webhook,
    },
    other: { on: { event: "Other" }, policy: "once", webhook },
  });
  await stage.send(...users(60).map((anonymousId) => ({ type: "track", event: "Cart", anonymousId })));
  const treated = stage.webhooks().map(({ user }) => user);
  const heldOut = users(60).filter((user) => !treated.includes(user));
  expect(Math.min(treated.length, heldOut.length)).toBeGreaterThan(15);
  await stage.send(...heldOut.map((user) => ({ ...track(user, "Cart"), anonymousId: user })));
  expect(sent(stage)).toEqual([]);
  await stage.send(...heldOut.map((user) => track(user, "Other")));
  expect(sent(stage)).toHaveLength(heldOut.length);

  const order = (anonymousId: string, total: number) => ({
    type: "track",
    event: "Order",
    anonymousId,
    properties: { total },
  });
  await stage.wait(MINUTE);
  await stage.send(
    order(treated[0], 0.1),
    order(treated[0], 0.2),
    order(treated[1], 5),
    order(heldOut[0], 7),
  );
  await stage.wait(DAY);
  await stage.send(order(treated[2], 100));
  expect(await resultsOf(stage)).toMatchObject({
    treated: { people: treated.length, converted: 2, value: 5.3, open: 0 },
    heldOut: { people: heldOut.length, converted: 1, value: 7 },
    lift: { estimate: 2 / treated.length - 1 / heldOut.length },
  });
});

test("a run reaches each member once, though it is begun twice, crashes, and members merge", async () => {
  const stage = await start({ news: { on: "manual", policy: "mail", when: "orders < 2", webhook } });
  await stage.send(
    ...users(6).map((user) => track(user, "Order")),
    track("u0", "Order"),
    track("browser", "Seen"),
  );
  await stage.engine.consent.state("user_id:u1", "email", false);
  const advance = (run: string, isDry = false) =>
    stage.engine.runs.advance(
      stage.engine.config.actions[0],
      { action: "news", audience: "buyer", run },
      undefined,
      { isDry },
    );
  expect(await advance("spring", true)).toMatchObject({
    members: 6,
    reached: 4,
    suppressed: 1,
    skipped: 1,
    done: 0,
  });
  await stage.settle();
  expect(sent(stage)).toEqual([]);
  await advance("spring");
  await advance("spring");
  await stage.restart();
  expect(
    stage
      .webhooks()
      .map(({ user }) => user)
      .sort(),
  ).toEqual(["u2", "u3", "u4", "u5"]);
  await stage.engine.corrections.make("merge", ["user_id:u2", "user_id:browser"]);
  await stage.settle();
  expect(await advance("spring")).toMatchObject({ members: 6, reached: 0, done: 6 });
  await advance("summer");
  await stage.settle();
  expect(sent(stage)).toHaveLength(4);
});

test("an erasure is passed on with the unshared identifiers, through a crash, an outage and a second erasure", async () => {
  const stage = await start({
    forget: { on: "erased", payload: { types: { value: "identifiers.map(i, i.type)" } }, webhook },
  });
  const visit = (userId: string, anonymousId: string) => ({ ...track(userId, "Seen"), anonymousId });
  await stage.send(visit("a", "phone"), visit("a", "laptop"), visit("b", "laptop"));
  stage.failure = DOWN;
  await stage.engine.erase("user_id:a");
  await stage.reopen();
  await stage.wait(MINUTE);
  await stage.send(track("a", "Seen"));
  await stage.engine.erase("user_id:a");
  await stage.wait(MINUTE);
  stage.failure = undefined;
  stage.webhooks();
  await stage.wait(HOUR);
  expect(
    stage
      .webhooks()
      .map(({ profile, payload }) => [profile.identifiers.map(({ value }) => value), payload.types])
      .sort(),
  ).toEqual(
    [
      [["a"], ["user_id"]],
      [
        ["a", "phone"],
        ["user_id", "anonymous_id"],
      ],
    ].sort(),
  );
  expect(JSON.stringify(await rowsOf(stage.store, "deliveries"))).not.toContain("phone");
});

test("decisions that share a commit each leave a record", async () => {
  const stage = await start({ a: { on: { event: "A" }, webhook } });
  await Promise.all(users(10).map((messageId) => stage.decide({ ...track("u", "A"), messageId })));
  await stage.settle();
  expect(await outcomes(stage, "u")).toHaveLength(10);
});

test("a personal action is not spent on a browser that cannot be told of it", async () => {
  const hello = { on: { event: "A" }, public: true, cap: { count: 1 }, payload: { value: "orders" } };
  const stage = await start({ hello }, { token_secret: "x".repeat(40) });
  expect(await stage.decide(track("u", "A"), "public")).toEqual([]);
  expect(await stage.decide(track("u", "A"), "signed")).toHaveLength(1);
});

test("a run reaches someone who has come back after an erasure", async () => {
  const stage = await start({ once: { on: "manual", webhook } });
  const fire = async () => {
    await stage.send(track("u", "Order"));
    const run = { action: "once", audience: "buyer", run: "r" };
    await stage.engine.runs.advance(stage.engine.config.actions[0], run, undefined, { isDry: false });
    await stage.settle();
    return sent(stage);
  };
  expect([await fire(), await fire()]).toEqual([["once"], []]);
  await stage.engine.erase("user_id:u");
  await stage.wait(MINUTE);
  expect(await fire()).toEqual(["once"]);
});
