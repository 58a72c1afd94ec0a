import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import RudderAnalytics from "@rudderstack/rudder-sdk-node";
import { Analytics as SegmentAnalytics } from "@segment/analytics-node";
import {
  buildConsentGranted,
  buildConsentWithdrawn,
  buildSelfDescribingEvent,
  newTracker,
} from "@snowplow/node-tracker";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { segmentBatch } from "../../protocols/segment.ts";
import { snowplowBatch } from "../../protocols/snowplow.ts";
import { NONE } from "../../util/groups.ts";
import type { Event } from "../event.ts";
import type { Json } from "../json.ts";
import { choicesIn, MAX_CHOICES_PER_EVENT } from "./sdk-fields.ts";

function eventOf(parts: Partial<Event>): Event {
  const empty = { ids: {}, properties: {}, traits: {}, context: {} };
  return { id: "1", type: "track", event: "Viewed", time: 0, receivedAt: 0, source: "", ...empty, ...parts };
}

const segment = (categoryPreferences: Json) => eventOf({ context: { consent: { categoryPreferences } } });
const rudder = (allowedConsentIds: Json, deniedConsentIds: Json) =>
  eventOf({ context: { consentManagement: { allowedConsentIds, deniedConsentIds } } });
const preferences = (eventType: Json, consentScopes: Json) =>
  eventOf({ event: "consent_preferences", properties: { eventType, consentScopes } });
const documented = (event: string, properties: Json, consent_document: Json) =>
  eventOf({ event, properties, context: { entities: { consent_document } } });
const read = (event: Event) => Object.fromEntries(choicesIn(event));

test.each([
  eventOf({}),
  eventOf({ context: null }),
  eventOf({ context: { consent: true } }),
  eventOf({ event: "consent_banner_shown" }),
  eventOf({ properties: { eventType: "deny_all", consentScopes: ["necessary"] } }),
  segment({}),
  segment([true]),
  segment({ ads: "true", analytics: 1, email: null }),
  rudder([], []),
  rudder("ads", null),
  preferences("pending", ["ads"]),
  preferences("unheard_of", ["ads"]),
  documented("page", {}, [{ id: "ads" }]),
])("an event with no choice gives the shared empty list: %#", (event) => {
  expect(choicesIn(event)).toBe(NONE);
});

test.each([
  ["allow_all", { necessary: true, ads: true }],
  ["implicit_consent", { necessary: true, ads: true }],
  ["allow_selected", { necessary: true, ads: true, "*": false }],
  ["deny_all", { necessary: true, ads: true, "*": false }],
  ["withdrawn", { necessary: false, ads: false, "*": false }],
  ["expired", { necessary: false, ads: false, "*": false }],
])("Snowplow's %s", (eventType, expected) => {
  expect(read(preferences(eventType, ["necessary", "Ads"]))).toEqual(expected);
});

test("Snowplow's denial counts without any scopes", () => {
  expect(read(preferences("deny_all", null))).toEqual({ "*": false });
});

test("each of Snowplow's documents is a purpose, by its id", () => {
  const documents: Json = [{ id: "ads", name: "Advertising" }, { id: 7 }, { name: "Email" }, null];
  expect(read(documented("consent_granted", {}, documents))).toEqual({ ads: true, 7: true });
  expect(read(documented("consent_withdrawn", { all: false }, documents))).toEqual({ ads: false, 7: false });
});

test("purposes are trimmed and lower-cased, and junk is ignored", () => {
  const longest = "x".repeat(64);
  const names: Json = [" Ads\n", 4, ` ${longest} `, `${longest}x`, "", " ", "*", null, true, ["a"], { a: 1 }];
  expect(read(rudder(names, []))).toEqual({ ads: true, 4: true, [longest]: true });
  expect(read(rudder([], names))).toEqual({ ads: false, 4: false, [longest]: false });
});

test("a purpose that is both granted and refused is refused, once", () => {
  expect(choicesIn(segment({ Ads: true, ads: false, ADS: true }))).toEqual([["ads", false]]);
  const context = {
    consent: { categoryPreferences: { ads: true } },
    consentManagement: { deniedConsentIds: ["ads"] },
  };
  expect(choicesIn(eventOf({ context }))).toEqual([["ads", false]]);
});

test("the bound drops grants first, and never the refusal of everything else", () => {
  const many = Array.from({ length: 500 }, (_, n) => `purpose-${n}`);
  const granted = choicesIn(rudder(many, ["email"]));
  expect(granted).toHaveLength(MAX_CHOICES_PER_EVENT);
  expect(granted).toContainEqual(["email", false]);
  expect(choicesIn(rudder(["purpose-499"], many)).filter(([, isGranted]) => isGranted)).toEqual([]);
  expect(choicesIn(preferences("withdrawn", many))).toContainEqual(["*", false]);
});

test("any JSON in any of the fields gives distinct, usable purposes", () => {
  const json = fc.jsonValue({ maxDepth: 3 }) as fc.Arbitrary<Json>;
  fc.assert(
    fc.property(json, json, (a, b) => {
      const events = [
        eventOf({ event: "consent_preferences", properties: a, context: b }),
        eventOf({ context: { consent: a, consentManagement: b } }),
        eventOf({ event: "consent_granted", context: { entities: a } }),
        segment(a),
        rudder(a, b),
        preferences(a, b),
        preferences("allow_selected", a),
        documented("consent_withdrawn", a, b),
      ];
      for (const event of events) {
        const purposes = choicesIn(event).map(([purpose]) => purpose);
        expect(purposes).toEqual([...new Set(purposes)].filter(({ length }) => length > 0 && length <= 64));
      }
    }),
  );
});

describe("from the real SDKs", () => {
  /** Reads requests with the server's own protocols, and keeps each event's choices. */
  async function startCollector() {
    const choices: Record<string, boolean>[] = [];
    const server = createServer(async (request, response) => {
      const bytes = await buffer(request);
      const body = JSON.parse(String(request.headers["content-encoding"] ? gunzipSync(bytes) : bytes));
      const receivedAt = Date.now();
      const arrivals = request.url?.endsWith("/tp2")
        ? snowplowBatch(body, {
            receivedAt,
            userAgent: undefined,
            anonymous: false,
            returnedCookie: undefined,
          })
        : segmentBatch(body, { receivedAt, source: "web" });
      choices.push(...arrivals.map((arrival) => read(arrival.read().event)));
      response.setHeader("connection", "close").end("{}");
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    return { choices, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  }

  test("Segment", async () => {
    const { url, choices } = await startCollector();
    const client = new SegmentAnalytics({ writeKey: "key", host: url });
    const context = { consent: { categoryPreferences: { Advertising: true, C0002: false } } };
    client.track({ userId: "42", event: "Segment Consent Preference Updated", context });
    client.page({ userId: "42", context });
    await client.closeAndFlush();
    expect(choices).toEqual(Array(2).fill({ advertising: true, c0002: false }));
  });

  test("RudderStack", async () => {
    const { url, choices } = await startCollector();
    const client = new RudderAnalytics("key", { dataPlaneUrl: url });
    const consentManagement = { provider: "custom", allowedConsentIds: ["C0001"], deniedConsentIds: ["Ads"] };
    client.identify({ userId: "42", context: { consentManagement } });
    await client.flush();
    await expect.poll(() => choices).toEqual([{ c0001: true, ads: false }]);
  });

  test.for([true, false])("Snowplow, with base64 %s", async (encodeBase64) => {
    const { url, choices } = await startCollector();
    const tracker = newTracker({ namespace: "sp", appId: "shop", encodeBase64 }, { endpoint: url });
    const schema = "iglu:com.snowplowanalytics.snowplow/consent_preferences/jsonschema/1-0-0";
    const data = {
      eventType: "allow_selected",
      consentScopes: ["necessary", "analytics"],
      basisForProcessing: "consent",
      consentUrl: "https://shop.example/privacy",
      consentVersion: "1",
      domainsApplied: ["shop.example"],
    };
    tracker.track(buildSelfDescribingEvent({ event: { schema, data } }));
    for (const { event, context } of [
      buildConsentGranted({ id: "Newsletter", version: "2" }),
      buildConsentWithdrawn({ all: false, id: "Newsletter", version: "2" }),
      buildConsentWithdrawn({ all: true }),
    ])
      tracker.track(event, context);
    await tracker.flush();
    await expect
      .poll(() => choices)
      .toEqual([
        { necessary: true, analytics: true, "*": false },
        { newsletter: true },
        { newsletter: false },
        { "*": false },
      ]);
  });
});
