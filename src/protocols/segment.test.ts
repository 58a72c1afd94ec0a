import { expect, test } from "vitest";
import { segmentBatch } from "./segment.ts";

test.each([
  ["@segment/analytics-react-native", "timestamp", "11:59"],
  ["analytics-flutter", "timestamp", "11:59"],
  ["com.rudderstack.android.sdk.core", "originalTimestamp", "11:59"],
  ["com.rudderstack.sdk.kotlin.android", "originalTimestamp", "11:59"],
  ["rudder-ios-library", "originalTimestamp", "11:59"],
  // These fix `sentAt` when a batch closes, so the phone may only have been offline.
  ["analytics-swift", "timestamp", "08:59"],
  ["analytics-kotlin", "timestamp", "08:59"],
])("when %s says it is 9:00 at noon, its %s of 8:59 means %s", (name, key, expected) => {
  const at = (time: string) => `2026-03-11T${time}Z`;
  const message = { type: "screen", userId: "ann", [key]: at("08:59"), context: { library: { name } } };
  const delivery = { receivedAt: Date.parse(at("12:00")), source: "app" };
  const [arrival] = segmentBatch({ batch: [message], sentAt: at("09:00") }, delivery);
  expect(arrival.read().event.time).toBe(Date.parse(at(expected)));
});
