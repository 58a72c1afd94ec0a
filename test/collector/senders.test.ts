import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/core/config/yaml.ts";
import { runCli, SECRET_KEY, startServer } from "../support/server.ts";

const write_keys = { web: "web-key" };
const TP2 = "/com.snowplowanalytics.snowplow/tp2";
const CLOSED = "Snowplow's paths are closed";

test("write keys close Snowplow's paths, and a list of app ids opens them to those apps", async () => {
  const tell = { on: { event: "Never" }, webhook: { url: "http://127.0.0.1:9/", secret: "test" } };
  const server = await startServer({ config: { write_keys, actions: { tell } } });
  const pixel = (aid: string, path = "/i") => fetch(`${server.url}${path}?e=pv&uid=gus&aid=${aid}`);
  const view = (aid?: string) => ({ e: "pv", uid: "gus", aid });

  const refusals = await Promise.all([
    ...["/i", "/ice.png", TP2].map((path) => pixel("web", path)),
    ...[TP2, "/own/path"].map((path) => server.post(path, { data: [view("web")] })),
  ]);
  for (const refusal of refusals) {
    expect([refusal.status, refusal.headers.get("set-cookie")]).toEqual([401, null]);
    expect((await refusal.json()).detail).toContain("snowplow.app_ids");
  }
  expect(await server.profile("user_id:gus")).toBeUndefined();
  expect(await server.json("/status")).toMatchObject({ snowplowRefusals: 5, events: { rejected: 0 } });
  expect(await (await server.api("/metrics")).text()).toContain("backstitch_snowplow_refusals_total 5");
  await expect.poll(() => server.output.stderr).toContain("A Snowplow request was refused");
  expect(server.output.stderr).toContain(`\n${CLOSED}`);
  expect(server.output.stderr).toContain("actions.tell.webhook.secret is short");
  expect(await runCli(["check"], { cwd: server.cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(CLOSED),
    stderr: expect.stringContaining("Warning: actions.tell.webhook.secret is short"),
  });

  const file = join(server.cwd, "backstitch.yaml");
  writeFileSync(
    file,
    JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), snowplow: { app_ids: ["shop"] } }),
  );
  expect((await server.post("/api/reload", "", { authorization: `Bearer ${SECRET_KEY}` })).status).toBe(200);
  expect([(await pixel("web")).status, (await pixel("shop")).status]).toEqual([400, 200]);
  expect((await server.post(TP2, { data: [view("web"), view(), view("shop")] })).status).toBe(200);
  expect((await server.events("user_id:gus")).map(({ source }) => source)).toEqual(["shop", "shop"]);
  const { rejected } = await server.json("/rejected");
  expect(rejected.map(({ reason }) => reason)).toEqual(
    Array(3).fill(expect.stringContaining("snowplow.app_ids")),
  );
});

test.each([
  [
    "write_keys: { web: k }\nsnowplow:\n  app_ids:\n    - ios\n    - web",
    ':5: snowplow.app_ids.1: "web" also names a write key',
  ],
  ["snowplow: { app_ids: [] }", "the list is empty"],
  ["snowplow: { app_id: [web] }", 'Did you mean "app_ids"?'],
])("%j is refused", (text, message) => expect(() => parseConfig(text, "file", {})).toThrow(message));

test("a webhook's secret draws a warning up to 23 bytes", () => {
  const warningsFor = (bytes: number) => {
    const webhook = { url: "http://127.0.0.1:9/", secret: `whsec_${btoa("s".repeat(bytes))}` };
    return parseConfig(JSON.stringify({ actions: { a: { on: { event: "E" }, webhook } } }), "file", {})
      .warnings;
  };
  expect([warningsFor(23).length, warningsFor(24).length]).toEqual([1, 0]);
});

test("Segment's pixel stores an event given in base64 or as fields, and needs the write key", async () => {
  const server = await startServer({ config: { write_keys } });
  const get = (path: string, method = "GET") => fetch(`${server.url}/v1/pixel/${path}`, { method });
  const properties = { subject: "é>>>>???" };
  const opened = Buffer.from(JSON.stringify({ writeKey: "web-key", event: "Opened", properties }));
  expect(opened.toString("base64")).toContain("+");

  for (const path of [
    `track?data=${opened.toString("base64")}&userId=ann`,
    `track?data=${opened.toString("base64url")}&userId=ann`,
    `track?writeKey=web-key&userId=ann&event=Opened&properties.subject=${encodeURIComponent(properties.subject)}`,
    "identify?writeKey=web-key&userId=ann&traits.home.city=Oslo&traits.home.zip=0150&traits.__proto__.x=1",
  ]) {
    const { status, headers } = await get(path);
    expect([status, headers.get("content-type")]).toEqual([200, "image/gif"]);
    expect(headers.get("cache-control")).toContain("no-store");
  }
  const page = "page?userId=ann&writeKey=web-key";
  for (const [path, status, cause] of [
    ["page?userId=ann", 401, "no write key"],
    [`page?data=${btoa('{"userId":"ann","writeKey":"other"}')}`, 401, "not one of"],
    [`${page}&data=nonsense`, 400, "not JSON in base64"],
    [`${page}&data=${btoa("[]")}`, 400, "JSON object"],
    [`${page}&properties${".a".repeat(20_000)}=1`, 400, "nests deeper"],
    ["track?userId=ann&writeKey=web-key", 400, "needs a name"],
  ] as const) {
    const response = await get(path);
    expect([response.status, (await response.json()).detail]).toEqual([
      status,
      expect.stringContaining(cause),
    ]);
  }
  await get(page, "HEAD");

  const [, ...tracks] = await server.events("user_id:ann");
  expect(tracks).toMatchObject(Array(3).fill({ event: "Opened", source: "web", properties }));
  expect(JSON.stringify((await server.profile("user_id:ann")).traits)).toContain(
    '"home":{"city":"Oslo","zip":"0150"}',
  );
  expect(JSON.stringify((await server.profile("user_id:ann")).traits)).toContain('"__proto__":{"x":"1"}');
  expect((await server.json("/rejected")).rejected).toHaveLength(4);

  // What the Python SDKs read from an error, and what RudderStack's Kotlin SDK requires of its settings.
  expect(await (await server.post("/v1/batch", { batch: [] })).json()).toMatchObject({
    code: "unauthorized",
    message: "The request has no write key.",
  });
  const settings = await fetch(`${server.url}/sourceConfig?p=android`, {
    headers: { authorization: `Basic ${btoa("web-key:")}` },
  });
  expect((await settings.json()).source).toMatchObject({
    ...{ id: "web", name: "web", enabled: true, writeKey: "web-key", workspaceId: "backstitch" },
    updatedAt: expect.stringMatching(/^\d{4}-.*Z$/),
  });
});
