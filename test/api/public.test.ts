import { SignJWT } from "jose";
import { expect, test } from "vitest";
import { Backstitch } from "../../src/client/client.ts";
import { correct } from "../support/operator.ts";
import { startServer } from "../support/server.ts";

const TOKEN_SECRET = "a token secret, only for these tests";
const config = {
  token_secret: TOKEN_SECRET,
  write_keys: { web: "web-key" },
  attributes: {
    viewed: { event: "Viewed", aggregate: "list", of: "properties.sku", public: true },
    secret: { aggregate: "count" },
  },
  actions: {
    plain: { on: { event: "Cart" }, public: true, payload: { percent: 10 } },
    personal: {
      on: { event: "Cart" },
      public: true,
      payload: { value: "[viewed, traits.email, identifiers.map(i, i.value)]" },
    },
  },
};

function tokenFor(sub: string, { expires = "1h", secret = TOKEN_SECRET, alg = "HS256" } = {}) {
  const token = new SignJWT({ sub }).setProtectedHeader({ alg });
  return (expires ? token.setExpirationTime(expires) : token).sign(Buffer.from(secret));
}

async function start() {
  const server = await startServer({ config });
  const send = async (...batch: object[]) =>
    expect((await server.post("/v1/batch", { batch, writeKey: "web-key" })).status).toBe(200);
  const view = (ids: object, sku: string) => ({
    type: "track",
    event: "Viewed",
    ...ids,
    properties: { sku },
  });
  const browser = (token?: string) =>
    new Backstitch({ url: server.url, writeKey: "web-key", token: () => token });
  await send(
    view({ anonymousId: "phone" }, "on the phone"),
    view({ anonymousId: "laptop" }, "on the laptop"),
    view({ anonymousId: "laptop", userId: "ann" }, "signed in"),
    { type: "identify", anonymousId: "phone", userId: "ann", traits: { email: "ann@example.com" } },
  );
  return { server, send, view, browser };
}

test("a browser reads its own events' public attributes, and with a token those of its account", async () => {
  const { server, send, view, browser } = await start();
  expect(await browser().publicAttributes("laptop")).toEqual({ viewed: ["on the laptop"] });
  expect(await browser().publicAttributes("stranger")).toEqual({ viewed: [] });
  const ann = browser(await tokenFor("ann"));
  expect(await ann.publicAttributes("laptop")).toEqual({ viewed: ["signed in", "on the laptop"] });
  await send(view({ userId: "old-account" }, "long ago"));
  await correct(server, "POST", "/merges", "user_id:ann", "user_id:old-account");
  expect(await ann.publicAttributes(undefined)).toEqual({ viewed: ["long ago", "signed in"] });
});

test("nothing that is sent with a write key lets a browser read what another device did", async () => {
  const { server, send, browser } = await start();
  await send(
    { type: "identify", anonymousId: "spy", userId: "ann" },
    { type: "identify", anonymousId: "spy", traits: { email: "ann@example.com" } },
    { type: "alias", anonymousId: "spy", previousId: "phone", userId: "mallory" },
    { type: "alias", previousId: "ann", userId: "mallory" },
    { type: "page", anonymousId: "stranger", context: { device: { id: "d" } } },
    { type: "page", anonymousId: "spy", context: { device: { id: "d" } } },
    { type: "track", event: "Viewed", anonymousId: "stranger", properties: { sku: "a stranger's" } },
    { type: "page", anonymousId: "stranger", userId: "mallory" },
  );
  expect((await server.profile("user_id:mallory")).attributes.viewed).toEqual(["a stranger's"]);
  const mallory = browser(await tokenFor("mallory"));
  for (const client of [browser(), mallory])
    expect(await client.publicAttributes("spy")).toEqual({ viewed: [] });
  const claimed = await server.post("/public/profile", {
    writeKey: "web-key",
    anonymousId: "spy",
    userId: "ann",
  });
  expect(await claimed.json()).toEqual({ attributes: { viewed: [] } });

  const plain = { name: "plain", payload: { percent: 10 } };
  expect((await browser().decide({ event: "Cart", userId: "ann" })).actions).toEqual([plain]);
  expect((await mallory.decide({ event: "Cart", userId: "mallory" })).actions).toEqual([
    plain,
    { name: "personal", payload: [[], null, ["mallory"]] },
  ]);
  const before = (await server.profile("user_id:ann")).eventCount;
  await expect(mallory.decide({ event: "Cart", userId: "ann" })).rejects.toMatchObject({ status: 401 });
  expect((await server.profile("user_id:ann")).eventCount).toBe(before);
});

test("a bad token or write key is refused, and no token is kept", async () => {
  const { server, browser } = await start();
  const unsigned = `${btoa('{"alg":"none"}')}.${btoa('{"sub":"ann","exp":9999999999}')}.`.replaceAll("=", "");
  const bad = [
    { expires: "-1m" },
    { expires: "" },
    { secret: "another secret, of the same kind...." },
    { alg: "HS512" },
  ];
  for (const token of [
    ...(await Promise.all(bad.map((each) => tokenFor("ann", each)))),
    await tokenFor("null"),
    unsigned,
    "junk",
  ])
    await expect(browser(token).publicAttributes("laptop")).rejects.toMatchObject({ status: 401 });
  expect((await server.post("/public/profile", { writeKey: "wrong", anonymousId: "laptop" })).status).toBe(
    401,
  );
  expect((await server.post("/public/profile", { writeKey: "web-key" })).status).toBe(400);

  const token = await tokenFor("ann");
  await expect(browser(token).decide({ userId: "ann" })).rejects.toMatchObject({ status: 400 });
  const { rejected } = await server.json("/rejected");
  expect([rejected.length, JSON.stringify(rejected).includes(token)]).toEqual([1, false]);
});
