import { expect, test } from "vitest";
import { compileConfig } from "../core/config/config.ts";
import { normalizeEvent } from "../engine/ingest/normalize-event.ts";
import { contentIdOf, parseRecordJson, readRecord } from "./record.ts";
import { segmentMessageOf, segmentRecord } from "./segment-record.ts";

const NOW = Date.parse("2026-03-01T12:00:00Z");
const config = compileConfig({ write_keys: { web: "web-key" } });
const TRACK = { type: "track", event: "Paid", userId: "42" };

function arrivalsOf(record: unknown, position = 0) {
  const bytes = Buffer.isBuffer(record) ? record : Buffer.from(JSON.stringify(record));
  const origin = { now: NOW, position, contentId: () => contentIdOf(bytes) };
  return readRecord(bytes, (text) => segmentRecord(parseRecordJson(text), origin, config.sources));
}

const eventsOf = (record: unknown) =>
  arrivalsOf(record).map(({ read }) => normalizeEvent(read(), config, () => {}).event);

test("a record is corrected for skew only by its own receivedAt", () => {
  const context = { library: { name: "analytics.js" } };
  const sent = { ...TRACK, context, timestamp: "2026-01-01T09:00:00Z", sentAt: "2026-01-01T09:00:05Z" };
  expect(eventsOf(sent)).toMatchObject([{ time: Date.parse(sent.timestamp), receivedAt: NOW }]);
  expect(eventsOf({ ...sent, receivedAt: "0001-01-01T00:00:00Z" })).toMatchObject([
    { time: Date.parse(sent.timestamp) },
  ]);
  expect(eventsOf({ ...sent, receivedAt: "2026-01-01T10:00:05Z" })).toMatchObject([
    { time: Date.parse("2026-01-01T10:00:00Z"), receivedAt: Date.parse("2026-01-01T10:00:05Z") },
  ]);
});

test("nothing was received in the future", () => {
  expect(eventsOf({ ...TRACK, receivedAt: 1e300 })).toMatchObject([{ time: NOW, receivedAt: NOW }]);
});

test.each([
  [{ source: "till", writeKey: "web-key" }, "till"],
  [{ writeKey: "web-key" }, "web"],
  [{ writeKey: "other" }, "default"],
  [{}, "default"],
])("the source of %j is %s", (stated, source) => {
  expect(eventsOf({ ...TRACK, ...stated })).toMatchObject([{ source }]);
});

test("a batch's envelope covers its messages, and each has the record's position", () => {
  const batch = [TRACK, { ...TRACK, source: "till" }];
  const record = { batch, writeKey: "web-key", receivedAt: "2026-01-01", context: { locale: "fr" } };
  const shared = { receivedAt: Date.parse("2026-01-01"), context: { locale: "fr" } };
  expect(eventsOf(record)).toMatchObject([
    { ...shared, source: "web" },
    { ...shared, source: "till" },
  ]);
  expect(arrivalsOf(record, 7).map(({ position }) => position)).toEqual([7, 7]);
});

test("a missing or junk id comes from the content, and differs within a batch", () => {
  const records = [TRACK, { ...TRACK, messageId: "null" }, { batch: [TRACK, TRACK] }];
  const ids = () => records.flatMap(eventsOf).map(({ id }) => id);
  expect(new Set(ids()).size).toBe(4);
  expect(ids()).toEqual(ids());
});

test.each([
  { ...TRACK, anonymousId: "a", properties: { total: 1.5 }, context: { device: { id: "d" } }, source: "" },
  { type: "identify", userId: "42", context: { traits: { email: "A@example.com" } } },
  { type: "identify", userId: "42", context: { traits: { bio: "x".repeat(400_000) } } },
  { type: "alias", userId: "42", anonymousId: "b", previousId: "a", timestamp: "1997-01-01" },
  { type: "page", name: "Home", ids: { network_id: "n" } },
  { type: "group", groupId: 7, userId: "42", traits: { plan: "team" } },
  { type: "track", event: "Opened", context: { traits: { email: "a@example.com" } } },
])("a published event is read as the same event: %#", (record) => {
  const [event] = eventsOf(record);
  expect(eventsOf(JSON.parse(JSON.stringify(segmentMessageOf(event, "p"))))).toEqual([event]);
});

test.each([
  [Buffer.from([0x7b, 0xff, 0x7d]), "not UTF-8"],
  [Buffer.from(" \n"), "is empty"],
  [Buffer.from("{"), "The record is not JSON"],
  [Buffer.alloc(6 * 2 ** 20, "x"), "over 5 MB"],
  [Buffer.from(`{"a":${"[".repeat(200_000)}${"]".repeat(200_000)}}`), "nests deeper"],
  [[TRACK], "not a list"],
  [{ ...TRACK, properties: "x".repeat(600_000) }, "over 512 KB"],
  [{ ...TRACK, receivedAt: "noon" }, "receivedAt is not a time"],
  [{ batch: Array(50_001).fill(1) }, "the limit is 50000"],
])("bad record %# is one bad event", (record, reason) => {
  const arrivals = arrivalsOf(record);
  expect(arrivals).toHaveLength(1);
  expect(arrivals[0].read).toThrow(reason);
});
