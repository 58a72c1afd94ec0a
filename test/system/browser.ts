import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createSecureServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { build } from "esbuild";
import { type Browser, chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const LOOPBACK = "127.0.0.1";

const SDKS = `
  import * as snowplow from "@snowplow/browser-tracker";
  import { AnalyticsBrowser } from "@segment/analytics-next";
  import { RudderAnalytics } from "@rudderstack/analytics-js/bundled";
  Object.assign(window, { snowplow, AnalyticsBrowser, RudderAnalytics });
`;
const PAGE =
  '<!doctype html><title>お茶 – Café</title><link rel="icon" href="data:,"><script src="/sdks.js"></script>';

function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const found = (process.env.CHROMIUM ? [process.env.CHROMIUM] : onPath).find(existsSync);
  if (!found) throw new Error("Chromium was not found. Put it on PATH, or set CHROMIUM to its full path.");
  return found;
}

export function launchChromium() {
  return chromium.launch({
    executablePath: findChromium(),
    args: [
      // Not Playwright's request interception, which answers preflights itself.
      `--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE ${LOOPBACK}`,
      "--no-proxy-server",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

/** A page with cookies of its own. The test fails if it throws, or tries to reach beyond loopback. */
export async function guardedPage(browser: Browser, options = {}) {
  // The only certificates that a test meets are those that it has made.
  const context = await browser.newContext({ ignoreHTTPSErrors: true, ...options });
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  context.on("request", (request) => {
    const { hostname } = new URL(request.url());
    if (hostname && hostname !== LOOPBACK) faults.push(`Tried to reach ${request.url()}`);
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });

  return { context, page, faults };
}

/** Chromium, and a shop whose every page carries the three browser SDKs. */
export async function startShop(tls?: ServerOptions) {
  const { outputFiles } = await build({
    stdin: { contents: SDKS, resolveDir: import.meta.dirname },
    bundle: true,
    write: false,
  });
  const browser = await launchChromium();
  const serve: RequestListener = ({ url }, response) => {
    const [type, body] = url === "/sdks.js" ? ["javascript", outputFiles[0].text] : ["html", PAGE];
    response.writeHead(200, { "content-type": `text/${type}; charset=utf-8` }).end(body);
  };
  const site = tls ? createSecureServer(tls, serve) : createServer(serve);
  await once(site.listen(0, LOOPBACK), "listening");
  const { port } = site.address() as AddressInfo;
  // Another origin than the collector's but the same site, like shop.example and t.shop.example.
  // From another site, Chromium would refuse the collector's cookie as a third party's.
  const origin = `${tls ? "https" : "http"}://${LOOPBACK}:${port}`;

  return {
    origin,
    async visitor() {
      const { context, page, faults } = await guardedPage(browser);
      // Only the DevTools protocol shows preflights.
      const preflights: string[] = [];
      const devTools = await context.newCDPSession(page);
      devTools.on("Network.requestWillBeSent", ({ request }) => {
        if (request.method === "OPTIONS") preflights.push(new URL(request.url).pathname);
      });
      await devTools.send("Network.enable");
      return { context, page, preflights, faults, open: (path: string) => page.goto(origin + path) };
    },
    async close() {
      await browser.close();
      site.close();
    },
  };
}
