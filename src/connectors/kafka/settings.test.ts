import { expect, test } from "vitest";
import { compileConfig } from "../../core/config/config.ts";

test.each([
  [{}, "needs a topic to consume or to publish"],
  [{ publish: {} }, "needs a topic to consume or to publish"],
  [{ consume: [{ topic: "a" }, { topic: "a", format: "snowplow" }] }, '"a" is listed twice'],
  [{ consume: [{ topic: "a" }], publish: { events: "a" } }, '"a" is published too'],
])("%j is refused", (settings, reason) => {
  expect(() => compileConfig({ kafka: { brokers: "127.0.0.1:9092", ...settings } })).toThrow(reason);
});
