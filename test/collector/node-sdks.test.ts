import RudderAnalytics from "@rudderstack/rudder-sdk-node";
import { Analytics as SegmentAnalytics } from "@segment/analytics-node";
import {
  buildEcommerceTransaction,
  buildEcommerceTransactionItem,
  buildPageView,
  buildSelfDescribingEvent,
  buildStructEvent,
  newTracker,
} from "@snowplow/node-tracker";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.ts";

const config = `
write_keys: { billing: segment-key, warehouse: rudder-key }
snowplow: { app_ids: [shop] }
attributes:
  pages: { event: page, aggregate: list, of: properties.path }
  sources: { aggregate: list, of: source, unique: true, order: oldest }
  spend: { event: [Order Completed, transaction], aggregate: sum, of: properties.total, once_per: properties.order_id }
  carted: { event: add_to_cart, each: context.entities.product, aggregate: sum, of: item.price }
  categories: { event: Order Completed, each: properties.products, aggregate: top, of: item.category }
audiences:
  big_spender: traits.member == true && spend >= 60
`;

/** Stated times put events in a known order, however fast the calls follow each other. */
const minute = (n: number) => new Date(Date.UTC(2025, 2, 1, 9, n));
const trueTime = (n: number) => ({ type: "ttm", value: minute(n).getTime() }) as const;
const own = (type: string, value: string) => ({ type, value, shared: false });
const described = (name: string, data: Record<string, unknown>) => ({
  schema: `iglu:com.example/${name}/jsonschema/1-0-0`,
  data,
});

type Server = Awaited<ReturnType<typeof startServer>>;

/** The tracker reports no failure from `flush`, so what its emitter heard is kept too. */
function snowplow(server: Server, { eventMethod = "post" as "post" | "get", encodeBase64 = true } = {}) {
  const outcomes: (number | "sent" | undefined)[] = [];
  const tracker = newTracker(
    { namespace: "sp", appId: "shop", encodeBase64 },
    {
      endpoint: server.url,
      eventMethod,
      onRequestSuccess: (events) => outcomes.push(...events.map(() => "sent" as const)),
      onRequestFailure: ({ status }) => outcomes.push(status),
    },
  );
  const sent = async (count: number) => {
    await tracker.flush();
    await expect.poll(() => outcomes.length, { timeout: 30_000 }).toBe(count);
    return outcomes;
  };
  return { tracker, sent };
}

/** `finish` resolves to the errors that the SDK reported. */
function segment(server: Server, writeKey = "segment-key") {
  const errors: unknown[] = [];
  const client = new SegmentAnalytics({ writeKey, host: server.url });
  client.on("error", (error) => errors.push(error));
  return { client, finish: () => client.closeAndFlush().then(() => errors) };
}

function rudder(server: Server, writeKey = "rudder-key") {
  const errors: unknown[] = [];
  const errorHandler = (error: unknown) => errors.push(error);
  const client = new RudderAnalytics(writeKey, { dataPlaneUrl: server.url, errorHandler });
  return { client, finish: () => client.flush().then(() => errors) };
}

describe("Snowplow", () => {
  test.for([
    { eventMethod: "post", encodeBase64: true },
    { eventMethod: "post", encodeBase64: false },
    { eventMethod: "get", encodeBase64: true },
    { eventMethod: "get", encodeBase64: false },
  ] as const)("a visit by $eventMethod, base64 $encodeBase64, makes one profile", async (options) => {
    const server = await startServer({ config });
    const { tracker, sent } = snowplow(server, options);
    const url = "https://shop.example/tea?utm_source=mail&utm_campaign=spring+sale";
    const title = "お茶 & Café 🍵 1+1";
    // In base64, the note needs both of the URL-safe alphabet's own characters.
    const cart = { sku: "T-1", quantity: 2, note: "ÿÿÿ???>>>~~~" };
    const products = [{ price: 0.1 }, { price: 0.2 }];

    tracker.setDomainUserId("cookie-1");
    tracker.track(
      buildPageView({ pageUrl: url, pageTitle: title, referrer: "https://mail.example/" }),
      [],
      trueTime(0),
    );
    tracker.track(buildStructEvent({ category: "video", action: "play", value: 1.5 }), [], trueTime(1));
    tracker.setUserId("42");
    tracker.setNetworkUserId("network-1");
    tracker.track(
      buildSelfDescribingEvent({ event: described("add_to_cart", cart) }),
      products.map((product) => described("product", product)),
      trueTime(2),
    );
    tracker.track(
      buildEcommerceTransaction({ orderId: "7", total: 39.98, currency: "EUR" }),
      [],
      trueTime(3),
    );
    tracker.track(
      buildEcommerceTransactionItem({ orderId: "7", sku: "T-1", price: 19.99, quantity: 2 }),
      [],
      trueTime(4),
    );
    expect(await sent(5)).toEqual(Array(5).fill("sent"));

    expect(await server.profile("anonymous_id:cookie-1")).toEqual({
      id: (await server.profile("user_id:42")).id,
      identifiers: [own("user_id", "42"), own("anonymous_id", "cookie-1"), own("network_id", "network-1")],
      traits: {},
      attributes: { pages: ["/tea"], sources: ["shop"], spend: 39.98, carted: 0.3, categories: [] },
      consent: {},
      audiences: [],
      eventCount: 5,
      firstSeen: minute(0).toISOString(),
      lastSeen: minute(4).toISOString(),
    });
    expect((await server.events("user_id:42")).reverse()).toMatchObject([
      {
        type: "page",
        event: "page",
        properties: { url, path: "/tea", title, referrer: "https://mail.example/" },
        context: { page: { url, path: "/tea" }, campaign: { source: "mail", name: "spring sale" } },
      },
      { type: "track", event: "play", properties: { category: "video", value: 1.5 } },
      { type: "track", event: "add_to_cart", properties: cart, context: { entities: { product: products } } },
      { type: "track", event: "transaction", properties: { order_id: "7", total: 39.98, currency: "EUR" } },
      { event: "transaction_item", properties: { order_id: "7", sku: "T-1", price: 19.99, quantity: 2 } },
    ]);
  });

  test.for(["post", "get"] as const)(
    "by %s, an event with no identifier is refused and holds up no later one",
    async (eventMethod) => {
      const server = await startServer({ config });
      const { tracker, sent } = snowplow(server, { eventMethod });
      tracker.track(buildPageView({ pageUrl: "https://shop.example/nobody" }));
      expect(await sent(1)).toEqual([400]);
      tracker.setUserId("42");
      tracker.track(buildPageView({ pageUrl: "https://shop.example/somebody" }));
      expect(await sent(2)).toEqual([400, "sent"]);

      expect(await server.profile("user_id:42")).toMatchObject({
        identifiers: [own("user_id", "42")],
        attributes: { pages: ["/somebody"] },
      });
      expect((await server.json("/status")).events).toMatchObject({ stored: 1, rejected: 1 });
    },
  );
});

describe.for([
  { name: "Segment", connect: segment, source: "billing" },
  { name: "RudderStack", connect: rudder, source: "warehouse" },
])("$name", ({ connect, source }) => {
  test("every kind of call adds to one profile", async () => {
    const server = await startServer({ config });
    const { client, finish } = connect(server);
    const order = {
      order_id: "7",
      total: 60.1,
      products: [{ category: "お茶" }, { category: "お茶" }, { category: "cups" }],
    };
    const company = { name: "Acme", email: "billing@acme.example" };

    client.page({ anonymousId: "cookie-1", properties: { path: "/tea" }, timestamp: minute(0) });
    client.screen({
      anonymousId: "app-1",
      name: "Home",
      context: { device: { id: "Phone-1", advertisingId: "AD-1" } },
      timestamp: minute(1),
    });
    client.identify({
      userId: "42",
      anonymousId: "cookie-1",
      traits: { email: "Ada@Example.com", member: true, plan: "free", trial: true },
      timestamp: minute(2),
    });
    client.alias({ userId: "42", previousId: "app-1", timestamp: minute(3) });
    client.identify({ userId: "42", traits: { plan: "pro", trial: null }, timestamp: minute(4) });
    client.group({ userId: "42", groupId: "acme", traits: company, timestamp: minute(5) });
    client.track({ userId: "42", event: "Order Completed", properties: order, timestamp: minute(6) });
    expect(await finish()).toEqual([]);

    expect(await server.profile("email:ada@example.com")).toEqual({
      id: (await server.profile("user_id:42")).id,
      identifiers: [
        own("user_id", "42"),
        own("email", "ada@example.com"),
        own("anonymous_id", "app-1"),
        own("anonymous_id", "cookie-1"),
        own("device_id", "Phone-1"),
        own("advertising_id", "ad-1"),
      ],
      // The group's traits describe the company, not Ada.
      traits: { email: "Ada@Example.com", member: true, plan: "pro" },
      attributes: {
        pages: ["/tea"],
        sources: [source],
        spend: 60.1,
        carted: 0,
        categories: ["お茶", "cups"],
      },
      consent: {},
      audiences: ["big_spender"],
      eventCount: 7,
      firstSeen: minute(0).toISOString(),
      lastSeen: minute(6).toISOString(),
    });
    expect((await server.events("user_id:42")).reverse()).toMatchObject([
      { type: "page", event: "page", properties: { path: "/tea" } },
      { type: "screen", event: "screen", name: "Home" },
      { type: "identify", traits: { plan: "free" } },
      { type: "alias" },
      { type: "identify", traits: { plan: "pro" } },
      { type: "group", groupId: "acme", traits: company },
      { type: "track", event: "Order Completed", properties: order },
    ]);
  });

  test("events that span several batches each count once", async () => {
    const server = await startServer({ config });
    const { client, finish } = connect(server);
    for (let n = 0; n < 100; n++) {
      client.track({
        userId: `u${n % 2}`,
        event: "Order Completed",
        properties: { order_id: n, total: 0.1 },
      });
    }
    expect(await finish()).toEqual([]);

    for (const user of ["user_id:u0", "user_id:u1"]) {
      expect(await server.profile(user)).toMatchObject({ eventCount: 50, attributes: { spend: 5 } });
    }
  });

  test("a wrong write key is reported to the program, and stores nothing", async () => {
    const server = await startServer({ config });
    const { client, finish } = connect(server, "wrong-key");
    client.track({ userId: "42", event: "Signed Up" });

    expect(await finish()).toHaveLength(1);
    expect(await server.profile("user_id:42")).toBeUndefined();
  });
});

test("one person is stitched across all three", async () => {
  const server = await startServer({ config });
  const purchase = (order_id: string, total: number, n: number) => ({
    event: "Order Completed",
    properties: { order_id, total },
    timestamp: minute(n),
  });

  const shop = snowplow(server);
  shop.tracker.setDomainUserId("cookie-1");
  shop.tracker.track(buildPageView({ pageUrl: "https://shop.example/tea" }), [], trueTime(0));
  shop.tracker.track(buildEcommerceTransaction({ orderId: "7", total: 40.1 }), [], trueTime(1));
  expect(await shop.sent(2)).toEqual(["sent", "sent"]);

  const billing = segment(server);
  const traits = { email: "ada@example.com", member: true };
  billing.client.identify({ userId: "42", traits, timestamp: minute(2) });
  billing.client.track({ userId: "42", ...purchase("7", 40.1, 3) });
  billing.client.track({ userId: "42", ...purchase("8", 10.2, 4) });
  billing.client.track({ userId: "43", ...purchase("9", 500, 4) });
  expect(await billing.finish()).toEqual([]);

  const { id } = await server.profile("user_id:42");
  expect(await server.profile("user_id:42")).toMatchObject({ eventCount: 3, audiences: [] });
  expect(await server.profile("anonymous_id:cookie-1")).toMatchObject({ eventCount: 2, traits: {} });

  // A guest checkout knows the cookie and the email, and so joins the two.
  const warehouse = rudder(server);
  const guest = { email: "ada@example.com", city: "Köln" };
  warehouse.client.identify({ anonymousId: "cookie-1", traits: guest, timestamp: minute(5) });
  warehouse.client.track({ anonymousId: "cookie-1", ...purchase("10", 9.7, 6) });
  expect(await warehouse.finish()).toEqual([]);

  expect(await server.profile("anonymous_id:cookie-1")).toEqual({
    id,
    identifiers: [own("user_id", "42"), own("email", "ada@example.com"), own("anonymous_id", "cookie-1")],
    traits: { email: "ada@example.com", member: true, city: "Köln" },
    // Order 7 came by two SDKs and counts once.
    attributes: {
      pages: ["/tea"],
      sources: ["shop", "billing", "warehouse"],
      spend: 60,
      carted: 0,
      categories: [],
    },
    consent: {},
    audiences: ["big_spender"],
    eventCount: 7,
    firstSeen: minute(0).toISOString(),
    lastSeen: minute(6).toISOString(),
  });
  expect(await server.profile("user_id:43")).toMatchObject({ eventCount: 1, attributes: { spend: 500 } });
});
