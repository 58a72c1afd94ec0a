import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import type { RudderAnalytics as Rudder } from "@rudderstack/analytics-js";
import type { AnalyticsBrowser as Segment } from "@segment/analytics-next";
import type * as Snowplow from "@snowplow/browser-tracker";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { track, page as view } from "../support/messages.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { startShop } from "./browser.ts";
import { consoleOpener, shows } from "./console-page.ts";
import { newCertificate, startNginx } from "./nginx.ts";

// The page's globals, for the functions that run there.
declare const snowplow: typeof Snowplow;
declare const AnalyticsBrowser: typeof Segment;
declare const RudderAnalytics: typeof Rudder;

const openConsole = consoleOpener();

async function startBehindNginx() {
  const { folder, tls } = newCertificate();
  const server = await startServer({ config: { audiences: { everyone: "true" } } });
  const url = await startNginx(server.url, folder);
  const ask = (path: string, options = {}, body?: string) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      request(url + path, { ca: tls.cert, agent: false, ...options }, resolve)
        .on("error", reject)
        .end(body);
    });
  return { server, url, tls, folder, ask };
}

test("behind nginx, each browser SDK sends from an HTTPS page, and Snowplow's cookie comes back", async () => {
  const { server, url, tls } = await startBehindNginx();
  const shop = await startShop(tls);
  onTestFinished(() => shop.close());
  const { page, open } = await shop.visitor();
  await open("/");
  await page.evaluate(async (url) => {
    const [segment] = await AnalyticsBrowser.load({ writeKey: "any", cdnURL: url });
    await segment.identify("segment");

    const rudder = new RudderAnalytics();
    const local = { configUrl: url, pluginsSDKBaseURL: url, destSDKBaseURL: url };
    rudder.load("any", url, { ...local, polyfillIfRequired: false, loadIntegration: false });
    rudder.identify("rudder");

    snowplow.newTracker("sp", url, { appId: "shop" });
    snowplow.setUserId("snowplow");
    snowplow.trackPageView();
  }, url);
  for (const user of ["segment", "rudder", "snowplow"])
    await expect.poll(() => server.profile(`user_id:${user}`), { message: user }).toBeDefined();

  await expect.poll(async () => (await page.context().cookies()).map(({ name }) => name)).toContain("sp");
  await page.evaluate(() => snowplow.trackPageView());
  await expect
    .poll(async () => (await server.profile("user_id:snowplow")).identifiers.map(({ type }) => type))
    .toContain("network_id");
});

test("nginx passes long pixels, large bodies and streams, and keeps the API from other addresses", async () => {
  const { server, url, ask } = await startBehindNginx();
  const headers = { authorization: `Bearer ${SECRET_KEY}` };
  const settings = await json(await ask("/v1/projects/any/settings"));
  expect(settings.integrations["Segment.io"]).toMatchObject({
    protocol: "https",
    apiHost: `${new URL(url).host}/v1`,
  });

  const feed = await ask("/api/changes?cursor=latest", {
    headers: { ...headers, accept: "text/event-stream" },
  });
  let streamed = "";
  feed.on("data", (chunk) => {
    streamed += chunk;
  });
  const pixel = await ask(`/v1/pixel/track?event=Opened&userId=ann&properties.note=${"x".repeat(20_000)}`);
  expect(pixel.statusCode).toBe(200);
  await expect.poll(() => streamed).toContain('"type":"entered"');
  feed.destroy();

  const batch = (events: number) =>
    JSON.stringify({ batch: Array(events).fill(view("ann", { note: "x".repeat(20_000) })) });
  expect(await json(await ask("/v1/batch", { method: "POST" }, batch(100)))).toMatchObject({ accepted: 100 });
  const tooLarge = await ask(
    "/v1/batch",
    { method: "POST", headers: { "content-length": 6 * 2 ** 20 } },
    "{",
  );
  expect(await json(tooLarge)).toMatchObject({ status: 413 });
  expect((await server.json("/status")).refusals).toMatchObject([{ cause: "too_large" }]);

  const fromOutside = async (path: string) =>
    (await ask(path, { headers, localAddress: "127.0.0.2" })).resume().statusCode;
  expect(
    await Promise.all(["/api/status", "//api/status", "/v1/spaces/x", "/health"].map(fromOutside)),
  ).toEqual([403, 403, 403, 200]);
});

test("behind nginx, the console follows, exports and erases, and a stopped server gives one banner", async () => {
  const { server, url, folder } = await startBehindNginx();
  const { page, main, card, find, go, press, allowFailed } = await openConsole(`${url}/#key=${SECRET_KEY}`);
  allowFailed(/502/);
  await shows(main, `curl -u any: ${url}/v1/track`);
  await go("Live events");
  await server.send(track("ann/1", "Signed Up"));
  await shows(card("Stored"), "Signed Up");

  await go("Audiences");
  await shows(card("Members"), "ann/1");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export as JSON Lines")]);
  expect(readFileSync(await download.path(), "utf8")).toContain("ann/1");

  await find("ann/1");
  await press("Erase…");
  await press("Erase for good");
  await shows(main, "The profile has been erased.");

  await go("Overview");
  await shows(main, "Version");
  await server.stop();
  await shows(main.getByRole("alert"), "The server cannot be reached.");
  expect(readFileSync(join(folder, "backstitch.log"), "utf8")).toBe("");
});

test("a webhook reaches an HTTPS receiver with a valid signature, and never one whose certificate is not trusted", async () => {
  const received = [];
  const webhookTo = async ({ tls }) => {
    const receiver = createServer(tls, async (request, response) => {
      // It throws on a bad signature, which fails the run.
      received.push(
        new Webhook(SIGNING_SECRET).verify(await text(request), request.headers as Record<string, string>),
      );
      response.end();
    });
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => receiver.close().closeAllConnections());
    const url = `https://127.0.0.1:${(receiver.address() as AddressInfo).port}/hook`;
    return {
      on: { event: "Signed Up" },
      payload: { greeting: "ようこそ" },
      webhook: { url, secret: SIGNING_SECRET },
    };
  };
  const trusted = newCertificate();
  const actions = { trusted: await webhookTo(trusted), stranger: await webhookTo(newCertificate()) };
  const server = await startServer({ config: { actions }, env: { NODE_EXTRA_CA_CERTS: trusted.file } });
  await server.send(track("ann", "Signed Up"));

  await expect
    .poll(async () => (await server.json("/deliveries")).deliveries)
    .toMatchObject([{ action: "stranger", error: expect.stringContaining("SELF_SIGNED_CERT") }]);
  await expect
    .poll(() => received)
    .toMatchObject([{ type: "trusted", data: { payload: { greeting: "ようこそ" } } }]);
});
