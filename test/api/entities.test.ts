import { Analytics } from "@segment/analytics-node";
import { SignJWT } from "jose";
import { expect, test } from "vitest";
import { Backstitch } from "../../src/client/client.ts";
import { COMPANIES, company, group, HISTORY, product, startCompanies, viewed } from "../support/companies.ts";
import { runCli, SECRET_KEY, startServer } from "../support/server.ts";

test("any key can be read, paged through and erased", async () => {
  const { url, send, json, api } = await startCompanies(COMPANIES, []);
  const client = new Backstitch({ url, secretKey: SECRET_KEY });
  for (const [index, key] of [
    "a/b/events",
    "Acme & Co? #1 100%",
    "Müller 株式会社",
    "k".repeat(200),
  ].entries()) {
    const [first, second] = [`ann${index}`, `bob${index}`];
    await send(
      group(key, { plan: "trial" }, "2024-01-01"),
      viewed(first, key, "hat", "2024-02-01"),
      viewed(second, key, "hat", "2024-03-01"),
    );
    const entity = await client.entity("company", key);
    expect(entity).toMatchObject({
      type: "company",
      key,
      attributes: { seats: 2 },
      audiences: ["qualified"],
    });
    expect(await json(`/entities?value=${encodeURIComponent(` ${key} `)}`)).toEqual({ entities: [entity] });
    expect((await client.entity("company", key, { at: new Date("2024-02-15") })).eventCount).toBe(2);

    const newest = await client.entityEvents("company", key, { limit: 2 });
    const oldest = await client.entityEvents("company", key, { cursor: newest.next });
    expect([newest.events.length, oldest]).toMatchObject([2, { events: [{ type: "group" }], next: null }]);
    const latest = await client.entityPeople("company", key, { limit: 1 });
    const earlier = await client.entityPeople("company", key, { cursor: latest.next });
    expect([...latest.profiles, ...earlier.profiles].map(({ identifiers }) => identifiers[0].value)).toEqual([
      second,
      first,
    ]);

    expect(await client.eraseEntity("company", key)).toBe(true);
    expect(await client.entity("company", key)).toMatchObject({ eventCount: 2, audiences: [] });
  }

  expect(await client.entity("company", "nobody")).toBeNull();
  expect(await client.entityEvents("company", "nobody")).toBeNull();
  expect(await client.entityPeople("company", "nobody")).toBeNull();
  expect(await client.eraseEntity("company", "nobody")).toBe(false);
  expect(await client.eraseEntity("compnay", "nobody")).toBe(false);
  expect(await (await api("/entities/compnay/acme")).json()).toMatchObject({
    status: 404,
    detail: expect.stringContaining('"company"'),
  });
  expect((await api("/entities/product/hat?at=soon")).status).toBe(400);
});

test("a type that a restart adds answers 503 until it is built, and never a partial figure", async () => {
  const before = await startCompanies({ entities: { company } });
  const views = 20_000;
  for (let sent = 0; sent < views; sent += 1000)
    await before.send(...Array.from({ length: 1000 }, (_, n) => viewed(`u${n % 50}`, undefined, "pen")));
  await before.stop();

  const server = await startServer({
    config: { entities: { company, product: { ...product, audiences: { seen: "views > 0" } } } },
    cwd: before.cwd,
  });
  const post = (path: string, body?: object) =>
    server.post(`/api${path}`, body, { authorization: `Bearer ${SECRET_KEY}` });
  const answers = await Promise.all([
    ...["", "/events", "/people"].map((part) => server.api(`/entities/product/pen${part}`)),
    server.api("/audiences/product.seen/members"),
    ...[{ entity: "product" }, { audience: "product.seen" }, { where: "product.views > 1" }].map((body) =>
      post("/query", body),
    ),
    ...["entities/product", "audiences/product.seen"].map((path) => post(`/export/${path}`)),
  ]);
  expect(answers.map(({ status }) => status)).toEqual(answers.map(() => 503));
  expect((await server.json("/entities/company/acme")).attributes.seats).toBe(2);

  let answer = answers[0];
  await expect
    .poll(
      async () => {
        if (answer.status === 503) answer = await server.api("/entities/product/pen");
        return answer.status;
      },
      { timeout: 60_000 },
    )
    .toBe(200);
  expect((await answer.json()).attributes).toEqual({ views });
}, 120_000);

test("each request needs its own right", async () => {
  const rights = ["read", "erase", "export", "query"];
  const keyFor = (right: string) => `a-test-key-that-can-only-${right}`;
  const keys = Object.fromEntries(rights.map((right) => [right, { key: keyFor(right), can: [right] }]));
  const { url } = await startCompanies({ ...COMPANIES, keys }, HISTORY);
  for (const [needed, method, path, body] of [
    ["read", "GET", "/entities?value=acme"],
    ["read", "GET", "/entities/company/acme"],
    ["read", "GET", "/entities/company/acme/events"],
    ["read", "GET", "/entities/company/acme/people"],
    ["query", "POST", "/query", '{"entity": "company"}'],
    ["export", "POST", "/export/entities/company"],
    ["erase", "DELETE", "/entities/company/acme"],
  ]) {
    const statusWith = async (headers: Record<string, string>) =>
      (await fetch(`${url}/api${path}`, { method, headers, body })).status;
    expect(await statusWith({}), path).toBe(401);
    for (const right of rights)
      expect(await statusWith({ authorization: `Bearer ${keyFor(right)}` }), `${right} ${path}`).toBe(
        right === needed ? 200 : 403,
      );
  }
});

test("Segment's Node SDK sets a company's traits, and makes it the person's", async () => {
  const { url, json, profile } = await startCompanies(COMPANIES, []);
  const analytics = new Analytics({ writeKey: "any", host: url });
  analytics.group({ userId: "ann", groupId: "acme", traits: { plan: "trial" } });
  analytics.track({ userId: "bob", event: "Viewed", context: { groupId: "acme" } });
  await analytics.closeAndFlush();
  expect(await json("/entities/company/acme")).toMatchObject({
    traits: { plan: "trial" },
    audiences: ["qualified"],
  });
  const ann = await profile("user_id:ann");
  expect([ann.entities, ann.traits, ann.audiences]).toEqual([{ company: "acme" }, {}, ["lead"]]);
});

test("a browser reads only the public attributes of an entity", async () => {
  const attributes = {
    views: { ...product.attributes.views, public: true },
    buyers: company.attributes.users,
  };
  const config = {
    token_secret: "a token secret, only for these tests",
    write_keys: { web: "web-key" },
    entities: { product: { ...product, attributes } },
    attributes: { popular: { value: "product.views", public: true }, others: { value: "product.buyers" } },
    actions: { nudge: { on: { event: "Viewed" }, public: true, payload: { value: "product.views" } } },
  };
  const { url, cwd, post, write } = await startCompanies(config, []);
  await post("/v1/batch", { batch: [viewed("ann", undefined, "hat")], writeKey: "web-key" });
  const token = new SignJWT({ sub: "bob" })
    .setProtectedHeader({ alg: "HS256" })
    .setExpirationTime("1h")
    .sign(Buffer.from(config.token_secret));
  const browser = new Backstitch({ url, writeKey: "web-key", token: () => token });
  expect(await browser.decide({ event: "Viewed", userId: "bob", properties: { sku: "hat" } })).toEqual({
    actions: [{ name: "nudge", payload: 2 }],
  });
  expect(await browser.publicAttributes(undefined)).toEqual({ popular: 2 });
  await expect(browser.entity("product", "hat")).rejects.toThrow("needs the secret key");

  for (const leak of [
    { attributes: { leak: { value: "product.buyers", public: true } } },
    { actions: { leak: { ...config.actions.nudge, payload: { value: "others" } } } },
  ]) {
    write("leak.yaml", { ...config, ...leak });
    expect((await runCli(["check", "leak.yaml"], { cwd })).stderr).toContain('This reads "product.buyers"');
  }
});
