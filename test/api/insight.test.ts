import { expect, test } from "vitest";
import { call } from "../support/http.ts";
import { EVENTUALLY, SIGNING_SECRET } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";

const order = (who: object, total: number, more = {}) => ({
  type: "track",
  event: "Order",
  ...who,
  properties: { total },
  ...more,
});
const spend = { event: "Order", aggregate: "sum", of: "properties.total" };
const config = { attributes: { spend }, audiences: { big: "spend >= 100" } };

test("the latest events follow a cursor and a filter, and leave out the erased", async () => {
  const server = await startServer();
  const totals = async (query: string) =>
    (await server.json(`/events?${query}`)).events.map(({ properties }) => properties.total);
  await server.send(order({ userId: "A" }, 1), order({ userId: "A" }, 2));
  await server.send(order({ userId: 'B"ob' }, 3));
  await expect.poll(() => totals(""), EVENTUALLY).toEqual([3, 2, 1]);
  expect([await totals("limit=2"), await totals("containing=b%22OB")]).toEqual([[3, 2], [3]]);

  const { cursor, events } = await server.json("/events");
  expect((await server.json(`/profiles/${events[0].ref}`)).identifiers[0].value).toBe('B"ob');
  await server.send(order({ userId: "A" }, 4), order({ userId: "A" }, 5));
  expect(await server.json(`/events?cursor=${cursor}&limit=1`)).toMatchObject({
    events: [{ properties: { total: 5 } }],
    isSample: true,
  });
  await fetch(`${server.url}/api/profiles/user_id:A`, {
    method: "DELETE",
    headers: { authorization: `Bearer ${SECRET_KEY}` },
  });
  expect(await totals("containing=%22A%22")).toEqual([]);
  expect(await totals("")).not.toContain(5);
  expect((await server.api("/events?cursor=x")).status).toBe(400);
});

test("a search finds a value of any type, and coverage counts what is tied to an account", async () => {
  const server = await startServer();
  await server.send(
    order({ userId: "7", anonymousId: "c" }, 1),
    order({ anonymousId: "c" }, 1),
    order({ anonymousId: "7" }, 1),
  );
  const found = async (value: string) =>
    (await server.json(`/search?value=${encodeURIComponent(value)}`)).profiles.map(
      ({ identifiers: [first] }) => first.type,
    );
  const { id } = await server.profile("user_id:7");
  expect(
    await Promise.all([" 7 ", "c", "anonymous_id:7", id.toUpperCase(), "nobody", ""].map(found)),
  ).toEqual([...[["user_id", "anonymous_id"], ["user_id"], ["anonymous_id"], ["user_id"]], ...[[], []]]);
  expect(await server.json(`/identifiers?keys=${id}`)).toEqual({ identifiers: { [id]: "user_id:7" } });
  expect(await server.json("/identity/coverage")).toEqual({
    isEveryone: true,
    profiles: { counted: 2, withAccount: 1 },
    events: { counted: 3, withAccount: 2 },
  });
});

test("a draft is tried with the calendar in force, and can reach no secret", async () => {
  const hook = {
    on: { event: "x" },
    payload: { code: "PAYLOAD" },
    webhook: { url: "http://127.0.0.1:9/HOOK", secret: SIGNING_SECRET },
  };
  const server = await startServer({
    config: { ...config, timezone: "Asia/Tokyo", write_keys: { web: "WRITE" }, actions: { hook } },
  });
  const batch = [
    order({ userId: "A" }, 100, { timestamp: "2026-01-01T20:00:00Z" }),
    order({ userId: "B" }, 60),
  ];
  await server.post("/v1/batch", { writeKey: "WRITE", batch });
  const preview = async (definitions: unknown) =>
    (await call(`${server.url}/api/preview`, { definitions, profile: "user_id:A" })).body;

  const shown = await server.json("/config");
  expect(JSON.stringify(shown)).not.toMatch(/PAYLOAD|HOOK|WRITE|whsec/);
  expect((await preview(shown.definitions)).chosen.profile).toEqual(await server.profile("user_id:A"));
  const draft = {
    attributes: { spend, day: { aggregate: "first", of: "date" } },
    audiences: { big: "spend > 50", small: "spend < 70" },
  };
  expect(await preview(JSON.stringify(draft))).toMatchObject({
    chosen: { profile: { attributes: { day: "2026-01-02" } } },
    sample: {
      size: 2,
      audiences: [
        { name: "big", members: 2, membersNow: 1 },
        { name: "small", members: 1, membersNow: null },
      ],
      profiles: [{ attributes: { spend: 60 } }, { attributes: { spend: 100 } }],
    },
  });
  expect((await server.profile("user_id:B")).audiences).toEqual([]);

  const looping = (test: string) =>
    `${`[${[...Array(30).keys()]}].all(n, `.repeat(7)}${test}${")".repeat(7)}`;
  const doubling = Object.fromEntries(
    [...Array(40).keys()].map((n) => [`v${n}`, { value: n === 0 ? "[1]" : `v${n - 1} + v${n - 1}` }]),
  );
  for (const [text, line, message] of [
    ["audiences:\n  a: spnd > 1", 2, 'unknown name "spnd"'],
    [`attributes:\n\n  key: { value: '"$\{BACKSTITCH_SECRET_KEY}"' }`, 3, "cannot be used here"],
    [`audiences:\n  a: "${looping("traits.plan != n")}"`, 1, "too costly"],
    [`attributes:\n  a: { aggregate: count, where: "${looping("time != null")}" }`, 1, "too costly"],
    [JSON.stringify({ attributes: doubling }), 1, "too costly"],
    ["\nstore: { type: embedded }", 2, "only attributes and audiences"],
    ["- a", 1, "expected"],
  ])
    expect(await preview(text)).toEqual({
      problem: { line, message: expect.stringContaining(String(message)) },
    });
  expect(await preview("#".repeat(70_000))).toMatchObject({ status: 400 });
});

test("a correction's preview gives the profiles that making it does", async () => {
  const server = await startServer({ config });
  await server.send(
    order({ userId: "A", anonymousId: "c" }, 60),
    order({ anonymousId: "c" }, 5),
    order({ userId: "B" }, 40),
  );
  for (const [path, identifiers, count] of [
    ["merges", ["user_id:A", "user_id:B"], 1],
    ["unlinks", ["user_id:A", "anonymous_id:c"], 2],
  ] as const) {
    const before = await server.profile("user_id:A");
    const { body } = await call(`${server.url}/api/${path}/preview`, { identifiers });
    expect(await server.profile("user_id:A")).toEqual(before);
    await call(`${server.url}/api/${path}`, { identifiers });
    expect(body).toEqual({
      profiles: await Promise.all(identifiers.slice(0, count).map(server.profile)),
      refusal: null,
      changesNothing: false,
      version: expect.any(String),
    });
  }
  const refused = await call(`${server.url}/api/merges/preview`, {
    identifiers: ["user_id:A", "anonymous_id:c"],
  });
  expect(refused.body).toEqual({ profiles: [], refusal: expect.stringContaining("is a device") });
});

test("an audience's latest changes, the latest firings, and a profile's past", async () => {
  const server = await startServer({
    config: { ...config, actions: { greet: { on: { event: "Order" }, audience: "big" } } },
  });
  const decide = (message: object) => call(`${server.url}/api/decide`, message);
  await server.send(order({ userId: "A" }, 10, { timestamp: "2026-01-01" }));
  for (const _ of ["asked", "asked again"]) await decide(order({ userId: "A" }, 90, { messageId: "m" }));
  await server.settled();
  await decide(order({ userId: "A" }, -1));
  await server.settled();

  const { id } = await server.profile("user_id:A");
  expect((await server.json("/audiences/big/changes")).changes.map(({ type }) => type)).toEqual([
    "exited",
    "entered",
  ]);
  expect((await server.json("/firings")).firings).toMatchObject([
    { action: "greet", profile: id, delivery: null },
  ]);
  expect((await server.json(`/profiles/${id}/events?at=2026-01-01`)).events).toHaveLength(1);
  expect((await server.json(`/profiles/${id}/explain?at=2026-01-01`)).audiences[0].terms[0].values).toEqual({
    spend: 10,
  });

  await fetch(`${server.url}/api/profiles/${id}`, {
    method: "DELETE",
    headers: { authorization: `Bearer ${SECRET_KEY}` },
  });
  expect((await server.json("/firings")).firings).toEqual([]);
});
