import { expect, test } from "vitest";
import { call } from "../support/http.ts";
import { login, page, track } from "../support/messages.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { startServer } from "../support/server.ts";

const decide = async (server, message: object) => (await call(`${server.url}/api/decide`, message)).body;
const namesIn = ({ actions }) => actions.map(({ name }) => name);
const fired = async (server, message: object) => namesIn(await decide(server, message));

test("figures include the event, and bad, excluded and old events fire nothing", async () => {
  const server = await startServer({
    config: {
      exclude: "properties.bot == true",
      attributes: { views: { event: "page", aggregate: "count" } },
      audiences: { returning: "views >= 2" },
      actions: {
        greet: {
          ...{ on: { event: "page" }, audience: "returning" },
          payload: { views: { value: "views" }, path: { value: "properties.path" } },
        },
      },
    },
  });
  expect(await decide(server, page("ann"))).toMatchObject({
    profile: { attributes: { views: 1 } },
    actions: [],
  });
  expect(await decide(server, page("ann", { path: "/a" }))).toEqual({
    profile: await server.profile("user_id:ann"),
    actions: [{ name: "greet", payload: { views: 2, path: "/a" } }],
  });

  expect(await decide(server, page("ann", { bot: true }))).toEqual({ profile: null, actions: [] });
  const timestamp = new Date(Date.now() - 25 * 3_600_000).toISOString();
  expect(await decide(server, page({ userId: "ann", timestamp }))).toMatchObject({
    profile: { attributes: { views: 3 } },
    actions: [],
  });
  for (const bad of [page("null"), { type: "track", userId: "ann" }, [page("ann")], { batch: [page("ann")] }])
    expect(await decide(server, bad), JSON.stringify(bad)).toMatchObject({ status: 400 });
  expect((await server.post("/api/decide", page("ann"))).status).toBe(401);
  expect((await server.profile("user_id:ann")).eventCount).toBe(3);
});

test("a cap holds across devices, merges, concurrent calls, retries and restarts", async () => {
  const config = { actions: { offer: { on: { event: "page" }, cap: { count: 2 } } } };
  const server = await startServer({ config });
  const from = (anonymousId: string, messageId?: string) => page({ anonymousId, messageId });

  const retries = await Promise.all([1, 2, 3].map(() => fired(server, from("phone", "m1"))));
  expect(retries).toEqual([["offer"], ["offer"], ["offer"]]);
  await server.send(from("phone", "tracked"));
  expect(await fired(server, from("phone", "tracked"))).toEqual([]);

  // One of the two is left, and it goes with the phone into the account.
  await server.send(login("ann", "phone"), login("ann", "laptop"));
  const race = await Promise.all(
    Array.from({ length: 20 }, (_, index) =>
      fired(server, from(index % 2 ? "phone" : "laptop", `r${index}`)),
    ),
  );
  expect(race.flat()).toEqual(["offer"]);
  await server.settled();
  await server.stop();

  const again = await startServer({ cwd: server.cwd });
  expect(await fired(again, page("ann"))).toEqual([]);
  expect(await fired(again, from("phone", "m1"))).toEqual(["offer"]);
  expect(await fired(again, page("bob"))).toEqual(["offer"]);
});

test("an action with a webhook is answered, and delivered once", async () => {
  const receiver = await startReceiver();
  const thank = {
    on: { event: "Paid" },
    payload: { value: "properties.n" },
    webhook: receiver.webhook("paid"),
  };
  const server = await startServer({ config: { actions: { thank } } });
  const paid = (n: number) => track({ userId: "ann", messageId: `m${n}` }, "Paid", { n });
  const delivered = () =>
    receiver
      .at("paid")
      .map(({ message }) => message.data.payload)
      .sort();

  expect((await decide(server, paid(1))).actions).toEqual([{ name: "thank", payload: 1 }]);
  await server.send(paid(2));
  await expect.poll(delivered, EVENTUALLY).toEqual([1, 2]);
  await server.settled();
  for (const n of [1, 2]) {
    expect((await decide(server, paid(n))).actions).toEqual([{ name: "thank", payload: n }]);
    await server.send(paid(n));
  }
  await expect
    .poll(() => server.json("/status"), EVENTUALLY)
    .toMatchObject({ backlog: 0, deliveries: { pending: 0 } });
  expect(delivered()).toEqual([1, 2]);
});

test("a browser, with a write key, learns only of public actions and spends no other's cap", async () => {
  const on = { event: "page" };
  const server = await startServer({
    config: {
      write_keys: { web: "web-key" },
      exclude: "properties.bot == true",
      actions: {
        banner: { on, public: true, payload: { percent: 10, code: "10" } },
        coupon: { on, cap: { count: 1 }, payload: { value: "traits" } },
      },
    },
  });
  const origin = "https://shop.example";
  const ask = (message: object, writeKey = "web-key") =>
    server.post("/public/decide", { ...message, writeKey }, { origin });
  const onlyBanner = { actions: [{ name: "banner", payload: { percent: 10, code: "10" } }] };

  const answer = await ask(page("ann"));
  expect([await answer.json(), answer.headers.get("access-control-allow-origin")]).toEqual([
    onlyBanner,
    origin,
  ]);
  const known = page({ userId: "ann", messageId: "known" });
  expect(await fired(server, known)).toEqual(["banner", "coupon"]);
  expect(await (await ask(known)).json()).toEqual(onlyBanner);
  expect(await (await ask(page("ann", { bot: true }))).json()).toEqual({ actions: [] });

  const refused = [
    await ask(page("ann"), "wrong"),
    await server.post("/public/decide", page("ann")),
    await ask(page("null")),
  ];
  expect(refused.map(({ status }) => status)).toEqual([401, 401, 400]);
  expect((await server.events("user_id:ann")).map(({ source }) => source)).toEqual(["default", "web"]);
  const preflight = await fetch(`${server.url}/public/decide`, { method: "OPTIONS", headers: { origin } });
  expect([preflight.status, preflight.headers.get("access-control-allow-origin")]).toEqual([200, origin]);
});
