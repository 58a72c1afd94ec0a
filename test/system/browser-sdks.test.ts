import type { RudderAnalytics as Rudder } from "@rudderstack/analytics-js";
import type { AnalyticsBrowser as Segment } from "@segment/analytics-next";
import type * as Snowplow from "@snowplow/browser-tracker";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { startShop } from "./browser.ts";

// The page's globals, for the functions that run there.
declare const snowplow: typeof Snowplow;
declare const AnalyticsBrowser: typeof Segment;
declare const RudderAnalytics: typeof Rudder;
declare const analytics: Pick<Rudder, "page" | "identify" | "track" | "reset" | "setAnonymousId">;

const config = `
write_keys: { web: web-key }
snowplow: { app_ids: [shop] }
attributes:
  pages: { event: page, aggregate: list, of: properties.path, order: oldest }
  skus: { event: add_to_cart, aggregate: list, of: properties.sku, order: oldest }
  sources: { aggregate: top, of: source }
`;
const TITLE = "お茶 – Café";

let shop: Awaited<ReturnType<typeof startShop>>;
beforeAll(async () => {
  shop = await startShop();
});
afterAll(() => shop?.close());

const own = (type: string, value: unknown) => ({ type, value, shared: false });
const shared = (type: string, value: unknown) => ({ type, value, shared: true });

async function startVisit() {
  const server = await startServer({ config });
  const visitor = await shop.visitor();
  // By event id, since an SDK may send an event again from the next page.
  const answered = new Set<string>();
  visitor.page.on("response", (response) => {
    const sent = response.request().postData() ?? response.url();
    if (!response.ok()) return;
    for (const [, id] of sent.matchAll(/\b(?:eid|messageId)(?:=|":")([\w-]+)/g)) answered.add(id);
  });
  /** Runs `script` in the page and waits for the answer to its request, so that events have one order. */
  const send = async <T>(script: (argument: T) => unknown, argument?: T) => {
    const before = answered.size;
    await visitor.page.evaluate(script, argument);
    await expect.poll(() => answered.size, { timeout: 30_000 }).toBe(before + 1);
  };
  return { server, send, ...visitor };
}

describe("Snowplow", () => {
  async function startTracking(options: Snowplow.TrackerConfiguration = {}) {
    const visit = await startVisit();
    const { server, page, context, send } = visit;
    return {
      ...visit,
      async view(path: string, { userId = "", ...overrides } = {}) {
        await visit.open(path);
        await send(
          ({ url, options, userId }) => {
            snowplow.newTracker("sp", url, { appId: "shop", ...options });
            if (userId) snowplow.setUserId(userId);
            snowplow.trackPageView();
          },
          { url: server.url, options: { ...options, ...overrides }, userId },
        );
      },
      addToCart: (sku: string) =>
        send((sku) => {
          const event = { schema: "iglu:com.example/add_to_cart/jsonschema/1-0-0", data: { sku } };
          snowplow.trackSelfDescribingEvent({ event });
        }, sku),
      /** The tracker's own cookie starts with the domain user id. */
      domainUserId: () => page.evaluate(() => /_sp_id\.\w+=([^.]+)/.exec(document.cookie)?.[1]),
      collectorCookie: async () => (await context.cookies()).find(({ name }) => name === "sp"),
    };
  }

  test.for([
    { eventMethod: "post", preflighted: ["/com.snowplowanalytics.snowplow/tp2"] },
    { eventMethod: "get", preflighted: [] },
  ] as const)(
    "by $eventMethod, a login takes in the browsing before it",
    async ({ eventMethod, preflighted }) => {
      const { server, view, addToCart, domainUserId, collectorCookie, preflights } = await startTracking({
        eventMethod,
      });
      await view("/tea?utm_source=mail");
      await addToCart("抹茶");
      const cookie = await domainUserId();
      const devices = [own("anonymous_id", cookie), own("network_id", (await collectorCookie())?.value)];
      expect(await server.profile(`anonymous_id:${cookie}`)).toMatchObject({
        identifiers: devices,
        eventCount: 2,
      });

      await view("/account", { userId: "42" });
      expect(await server.profile(`anonymous_id:${cookie}`)).toMatchObject({
        identifiers: [own("user_id", "42"), ...devices],
        attributes: { pages: ["/tea", "/account"], skus: ["抹茶"], sources: ["shop"] },
        eventCount: 3,
      });
      expect((await server.events("user_id:42")).at(-1)).toMatchObject({
        type: "page",
        properties: { url: `${shop.origin}/tea?utm_source=mail`, path: "/tea", title: TITLE },
        context: { campaign: { source: "mail" }, userAgent: expect.stringContaining("Chrome/") },
      });
      expect([...new Set(preflights)]).toEqual(preflighted);
    },
  );

  test("two logins in one browser stay two people", async () => {
    const { server, view, addToCart, domainUserId, collectorCookie } = await startTracking();
    await view("/");
    await view("/ada", { userId: "ada" });
    await addToCart("tea");
    await view("/bob", { userId: "bob" });

    const cookie = await domainUserId();
    const devices = [shared("anonymous_id", cookie), shared("network_id", (await collectorCookie())?.value)];
    expect(await server.profile("user_id:ada")).toMatchObject({
      identifiers: [own("user_id", "ada"), ...devices],
      attributes: { pages: ["/ada"], skus: ["tea"] },
    });
    expect(await server.profile("user_id:bob")).toMatchObject({
      identifiers: [own("user_id", "bob"), ...devices],
      attributes: { pages: ["/bob"], skus: [] },
    });
    expect(await server.profile(`anonymous_id:${cookie}`)).toMatchObject({ attributes: { pages: ["/"] } });
  });

  test("the collector's cookie counts once it comes back, and outlives the tracker's own", async () => {
    const { server, page, context, view, domainUserId, collectorCookie } = await startTracking();
    await view("/first");
    const cookie = await collectorCookie();
    expect(cookie).toMatchObject({
      domain: "127.0.0.1",
      path: "/",
      httpOnly: true,
      secure: true,
      sameSite: "None",
    });
    expect(await server.profile(`network_id:${cookie?.value}`)).toBeUndefined();

    await view("/second");
    const before = await domainUserId();
    // As Safari does to cookies set by scripts, after a week.
    await page.goto("about:blank");
    await context.clearCookies({ name: /^_sp_/ });
    await view("/third");
    const after = await domainUserId();

    expect(after).not.toBe(before);
    expect(await server.profile(`network_id:${cookie?.value}`)).toMatchObject({
      identifiers: [
        ...[before, after].sort().map((id) => own("anonymous_id", id)),
        own("network_id", cookie?.value),
      ],
      attributes: { pages: ["/first", "/second", "/third"] },
    });
  });

  const anonymousTracking = { withServerAnonymisation: true };

  test.for(["post", "get"] as const)(
    "by %s, anonymous mode sets no cookie and stores nothing",
    async (eventMethod) => {
      const { server, context, view, addToCart } = await startTracking({ eventMethod, anonymousTracking });
      await view("/tea");
      await addToCart("tea");

      expect(await context.cookies()).toEqual([]);
      expect((await server.json("/status")).events).toMatchObject({ stored: 0, excluded: 2, rejected: 0 });
    },
  );

  test("anonymous mode ignores the cookie from an earlier visit", async () => {
    const { server, view, collectorCookie } = await startTracking();
    await view("/first");
    await view("/second");
    await view("/private", { anonymousTracking });

    expect(await server.profile(`network_id:${(await collectorCookie())?.value}`)).toMatchObject({
      attributes: { pages: ["/first", "/second"] },
    });
    expect((await server.json("/status")).events).toMatchObject({ excluded: 1, rejected: 0 });
  });

  test("a bare pixel is a 1×1 picture, and the cookie it sets names the visitor", async () => {
    const { server, page, open, view, domainUserId, collectorCookie } = await startTracking();
    await open("/newsletter");
    const size = await page.evaluate(async (src) => {
      const image = Object.assign(new Image(), { src });
      await image.decode();
      return [image.naturalWidth, image.naturalHeight];
    }, `${server.url}/i?e=se&aid=shop&se_ca=mail&se_ac=open&p=web&tv=no-js-0.1.0`);
    expect(size).toEqual([1, 1]);
    const network = (await collectorCookie())?.value;
    expect(await server.events(`network_id:${network}`)).toMatchObject([{ event: "open" }]);

    await view("/account", { userId: "42" });
    expect(await server.profile("user_id:42")).toMatchObject({
      identifiers: [
        own("user_id", "42"),
        own("anonymous_id", await domainUserId()),
        own("network_id", network),
      ],
      eventCount: 2,
    });
  });
});

describe.for([
  {
    name: "Segment",
    // The server's settings must tell the SDK where to send.
    load: async (url: string) => {
      const [analytics] = await AnalyticsBrowser.load({ writeKey: "web-key", cdnURL: url });
      Object.assign(window, { analytics });
    },
    anonymousId: "analytics.user().anonymousId()",
    preflighted: "/v1/t",
  },
  {
    name: "RudderStack",
    load: async (url: string) => {
      const analytics = new RudderAnalytics();
      analytics.load("web-key", url, {
        configUrl: url,
        pluginsSDKBaseURL: url,
        destSDKBaseURL: url,
        polyfillIfRequired: false,
        loadIntegration: false,
      });
      await new Promise((resolve) => analytics.ready(resolve));
      Object.assign(window, { analytics });
    },
    anonymousId: "analytics.getAnonymousId()",
    preflighted: "/v1/track",
  },
])("$name", ({ load, anonymousId, preflighted }) => {
  async function startTracking() {
    const visit = await startVisit();
    const { server, page, send } = visit;
    return {
      ...visit,
      async view(path: string) {
        await visit.open(path);
        await page.evaluate(load, server.url);
        await send(() => void analytics.page());
      },
      logIn: (userId: string, traits: Record<string, string>) =>
        send(({ userId, traits }) => void analytics.identify(userId, traits), { userId, traits }),
      addToCart: (sku: string) => send((sku) => void analytics.track("add_to_cart", { sku }), sku),
      cookie: () => page.evaluate<string>(anonymousId),
    };
  }

  test("a login takes in the browsing before it", async () => {
    const { server, view, logIn, addToCart, cookie, preflights } = await startTracking();
    await view("/tea?utm_source=mail");
    await addToCart("抹茶");
    const id = await cookie();
    expect(await server.profile(`anonymous_id:${id}`)).toMatchObject({
      identifiers: [own("anonymous_id", id)],
      eventCount: 2,
    });

    await logIn("42", { email: "Ada@Example.com", name: "Åda" });
    await view("/account");
    const profile = await server.profile(`anonymous_id:${id}`);
    expect(profile).toMatchObject({
      identifiers: [own("user_id", "42"), own("email", "ada@example.com"), own("anonymous_id", id)],
      attributes: { pages: ["/tea", "/account"], skus: ["抹茶"], sources: ["web"] },
      eventCount: 4,
    });
    expect(profile.traits).toEqual({ email: "Ada@Example.com", name: "Åda" });
    expect((await server.events("user_id:42")).at(-1)).toMatchObject({
      type: "page",
      properties: { url: `${shop.origin}/tea?utm_source=mail`, path: "/tea", title: TITLE },
      context: { campaign: { source: "mail" }, userAgent: expect.stringContaining("Chrome/") },
    });
    expect(preflights).toContain(preflighted);
  });

  test("two logins in one browser stay two people, even on one anonymous id", async () => {
    const { server, page, view, logIn, addToCart, cookie } = await startTracking();
    await view("/");
    const id = await cookie();
    await logIn("ada", { email: "ada@example.com", plan: "pro" });
    await addToCart("tea");
    // Some sites keep the anonymous id across a logout.
    await page.evaluate((id) => {
      analytics.reset();
      analytics.setAnonymousId(id);
    }, id);
    await logIn("bob", { email: "bob@example.com" });
    await addToCart("coffee");

    for (const [user, traits, sku] of [
      ["ada", { email: "ada@example.com", plan: "pro" }, "tea"],
      ["bob", { email: "bob@example.com" }, "coffee"],
    ] as const) {
      const profile = await server.profile(`user_id:${user}`);
      expect(profile).toMatchObject({
        identifiers: [own("user_id", user), own("email", traits.email), shared("anonymous_id", id)],
        attributes: { pages: [], skus: [sku] },
        eventCount: 2,
      });
      expect(profile.traits).toEqual(traits);
    }
    expect(await server.profile(`anonymous_id:${id}`)).toMatchObject({
      attributes: { pages: ["/"] },
      eventCount: 1,
    });
  });
});

test("the browser blocks and reports a request to any other host", async () => {
  const { page, open, faults } = await shop.visitor();
  await open("/");
  // Were it not blocked, this name would lead to the shop's own server.
  const url = `${shop.origin.replace("127.0.0.1", "localhost")}/`;
  const outcome = await page.evaluate(
    (url) =>
      fetch(url, { mode: "no-cors" }).then(
        () => "reached",
        () => "blocked",
      ),
    url,
  );

  expect(outcome).toBe("blocked");
  await expect.poll(() => faults).toEqual([`Tried to reach ${url}`]);
  faults.length = 0;
});
