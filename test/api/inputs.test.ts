import { expect, onTestFinished, test } from "vitest";
import { createApp } from "../../src/server/app.ts";
import { digestOfKey } from "../../src/server/http/authorization.ts";
import { OPENAPI } from "../../src/server/openapi/document.ts";
import { ROLES } from "../../src/server/roles.ts";
import { Harness } from "../support/harness.ts";

/** The app, with every route that needs the secret key. */
async function openApi() {
  const harness = await Harness.start({ audiences: { x: "true" } });
  await harness.send([{ type: "page", userId: "A" }]);
  const app = createApp(harness.engine, {
    ...{ roles: [...ROLES], keyDigest: digestOfKey("key"), isDemo: false },
    ...{ report() {}, status: async () => ({}), async reload() {} },
  });
  onTestFinished(() => app.close());
  const routes = [];
  app.addHook("onRoute", ({ method, url, config }) => {
    if (method !== "HEAD" && /^\/(api|v1\/spaces)\//.test(url))
      routes.push({ method, url, query: [], body: [], ...config?.inputs });
  });
  await app.ready();
  const ask = async ({ method, url }, query = "", payload?: string, headers = {}) => {
    const path = url.replace(":ref", "user_id:A").replace(/\/:\w+/g, "/x");
    const authorization = url.startsWith("/api") ? "Bearer key" : `Basic ${btoa("key:")}`;
    const response = await app.inject({
      method,
      url: path + query,
      payload,
      headers: { authorization, ...headers },
    });
    return `${method} ${url}: ${response.statusCode} ${response.body}`;
  };
  return { harness, routes, ask };
}

test("every route refuses a parameter or a field that it does not take, and does nothing", async () => {
  const { harness, routes, ask } = await openApi();
  expect(routes.length).toBeGreaterThan(40);
  for (const route of routes) {
    expect(await ask(route, "?dryRun=1")).toMatch(/: 400 .*Unknown parameter \\"dryRun\\"/);
    if (route.body === "raw") continue;
    expect(await ask(route, "", '{"dryRun":true}')).toMatch(/: 400 .*Unknown body field \\"dryRun\\"/);
    for (const body of ["dryRun=1", '["dryRun"]'])
      expect(await ask(route, "", body)).toMatch(/: 400 .*The body is/);
  }
  expect(await harness.profile("user_id:A")).toMatchObject({ eventCount: 1 });
});

test("every route takes the parameters that the OpenAPI document gives it", async () => {
  const { routes } = await openApi();
  for (const { method, url, query } of routes.filter(({ url }) => !/^\/v1|imports|restores/.test(url))) {
    const { parameters = [] } = OPENAPI.paths[url.replace(/:(\w+)/g, "{$1}")][method.toLowerCase()];
    const documented = parameters.filter((each) => each.in === "query").map(({ name }) => name);
    expect([url, query.toSorted()]).toEqual([url, documented.toSorted()]);
  }
});

test("every route reads the parameters that it takes, unless any text will do", async () => {
  const { routes, ask } = await openApi();
  const anyText = ["containing", "value", "include", "exclude", "verbose"];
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
