import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { expect, onTestFinished, test } from "vitest";
import { createApp } from "../../src/server/app.ts";
import { digestOfKey } from "../../src/server/http/authorization.ts";
import { ROLES } from "../../src/server/roles.ts";
import { Harness } from "../support/harness.ts";
import { syncOf } from "../support/list-stand-in.ts";

/** The app, with every route that needs the secret key. */
async function openApi() {
  const harness = await Harness.start({
    audiences: { x: "true" },
    syncs: { x: syncOf("x") },
    entities: { company: { key: "groupId" } },
  });
  await harness.send([
    { type: "page", userId: "A" },
    { type: "group", groupId: "x" },
  ]);
  const routes = [];
  const served = [];
  // Fastify announces a new app here, before any route is added to it.
  const listRoutes = ({ fastify }) =>
    fastify.addHook("onRoute", ({ method, url, config }) => {
      if (method === "HEAD") return;
      served.push(...[method].flat().map((each) => `${each} ${url}`));
      const { query, rawBody } = config?.operation ?? {};
      if (/^\/(api|v1\/spaces)\//.test(url))
        routes.push({ method, url, query: Object.keys(query?.shape ?? {}), rawBody });
    });
  subscribe("fastify.initialization", listRoutes);
  const app = createApp(harness.engine, {
    ...{ roles: [...ROLES], keyDigest: digestOfKey("key"), isDemo: false },
    ...{ report() {}, status: async () => ({}), async reload() {} },
  });
  unsubscribe("fastify.initialization", listRoutes);
  onTestFinished(() => app.close());
  await app.ready();
  const ask = async ({ method, url }, query = "", payload?: string, headers = {}) => {
    const path = url
      .replace(":ref", "user_id:A")
      .replace(":type", "company")
      .replace(/\/:\w+/g, "/x");
    const authorization = url.startsWith("/api") ? "Bearer key" : `Basic ${btoa("key:")}`;
    const response = await app.inject({
      method,
      url: path + query,
      payload,
      headers: { authorization, ...headers },
    });
    return `${method} ${url}: ${response.statusCode} ${response.body}`;
  };
  return { app, harness, routes, served, ask };
}

test("every route refuses a parameter or a field that it does not take, and does nothing", async () => {
  const { harness, routes, ask } = await openApi();
  expect(routes.length).toBeGreaterThan(40);
  for (const route of routes) {
    expect(await ask(route, "?dryRun=1")).toMatch(/: 400 .*Unknown parameter \\"dryRun\\"/);
    if (route.rawBody) continue;
    expect(await ask(route, "", '{"force":true}')).toMatch(/: 400 .*Unknown body field \\"force\\"/);
    for (const body of ["dryRun=1", '["dryRun"]'])
      expect(await ask(route, "", body)).toMatch(/: 400 .*The body is/);
  }
  expect(await harness.profile("user_id:A")).toMatchObject({ eventCount: 1 });
});

test("every route is in the OpenAPI document, and every operation there has a route", async () => {
  const { app, served } = await openApi();
  const { paths } = (await app.inject("/openapi.json")).json();
  const documented = Object.entries(paths).flatMap(([path, operations]) =>
    Object.keys(operations).map((method) => `${method.toUpperCase()} ${path.replace(/\{(\w+)\}/g, ":$1")}`),
  );
  const consoleAndPreflight = /^(GET \/|GET \/assets\/.*|HEAD .*|OPTIONS \/\*)$/;
  const routes = served
    .filter((route) => !consoleAndPreflight.test(route))
    .map((route) => route.replace("/:vendor/:version", "/com.snowplowanalytics.snowplow/tp2"));
  expect(routes.toSorted()).toEqual(documented.toSorted());
});

test("an unknown audience or profile is a 404, even if a parameter is bad too", async () => {
  const { ask } = await openApi();
  for (const url of ["/api/audiences/y/members", "/v1/spaces/x/collections/users/profiles/user_id:B/events"])
    expect(await ask({ method: "GET", url }, "?limit=0")).toContain(": 404");
});

test("every route reads the parameters that it takes, unless any text will do", async () => {
  const { routes, ask } = await openApi();
  const anyText = ["action", "id", "containing", "value", "include", "exclude", "verbose"];
  for (const route of routes)
    for (const name of route.query.filter((name) => !anyText.includes(name)))
      expect(await ask(route, `?${name}=!`)).toMatch(new RegExp(`: 400 .*${name}`));
});

test("an empty body is none, a repeated parameter is refused, and a stream takes no limit", async () => {
  const { ask } = await openApi();
  for (const body of ["{}", " ", "null"])
    expect(await ask({ method: "POST", url: "/api/reload" }, "", body)).toContain(": 200");
  const changes = { method: "GET", url: "/api/changes" };
  expect(await ask(changes, "?limit=1&limit=2")).toMatch(/: 400 .*limit is given more than once/);
  expect(await ask(changes, "?limit=1", undefined, { accept: "text/event-stream" })).toMatch(
    /: 400 .*no limit/,
  );
});
