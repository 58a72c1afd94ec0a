import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { compileConfig } from "../src/core/config/config.ts";
import { EventPreparer } from "../src/engine/ingest/event-preparer.ts";
import { keptText } from "../src/engine/ingest/rejected.ts";
import { encodeFileRow } from "../src/protocols/file-rows.ts";
import { bulkReader } from "../src/server/collect/body-readers.ts";
import { message, START } from "./engine/stories.ts";
import { seeded } from "./support/seeded.ts";

// Built, since a thread's program must be JavaScript.
const { PreparerPool } = await import(
  String(new URL("../dist/server/collect/threads/preparer-pool.js", import.meta.url))
);

const config = compileConfig({ write_keys: { web: "key" }, exclude: 'event == "Noise"' });
const odd = fc.constantFrom(
  { type: "track", event: "Noise", userId: "A" },
  { type: "track", userId: "A" },
  { type: "page", userId: "null", anonymousId: "c\u2028", properties: { text: "é\n\t\ud800" } },
);
const padding = " ".repeat(5000);

async function start() {
  const threads = new PreparerPool((error) => expect.fail(String(error)));
  onTestFinished(() => threads.stop());
  return async (bulk, text: string, settings = config) => {
    for (const job = { bulk, body: Buffer.from(text), receivedAt: START }; ; await setTimeout(20)) {
      const preparing = threads.prepare(settings, job);
      if (preparing) return preparing;
    }
  };
}

test("another thread prepares a body as this one would", async () => {
  const prepare = await start();
  const messages = fc.array(fc.tuple(fc.oneof(message, message, odd), fc.integer({ min: 1, max: 3 })));
  const property = fc.asyncProperty(messages, fc.boolean(), async (runs, isFile) => {
    const batch = runs
      .flatMap(([each, count]) => Array(count).fill(each))
      .map((each, id) => ({ ...each, messageId: `m${id}` }));
    const json = JSON.stringify({ writeKey: "key", batch }) + padding;
    const [bulk, text] = isFile
      ? [{ protocol: "file", format: "segment" } as const, encodeFileRow(0, "id", json)]
      : [{ protocol: "segment", key: undefined } as const, json];
    const preparer = new EventPreparer(config, START);
    for (const [index, arrival] of bulkReader(config, bulk).arrivals(text, START).entries())
      preparer.add(arrival, index);
    const rejections = preparer.prepared.rejections.map((each) => ({ ...each, raw: keptText(each.raw) }));
    expect(await prepare(bulk, text)).toEqual({ ...preparer.prepared, rejections });
  });
  await fc.assert(property, seeded(100));
});

test("a body that is refused comes back, and a new configuration counts at once", async () => {
  const prepare = await start();
  const bulk = { protocol: "segment", key: undefined };
  const body = (writeKey: string) =>
    JSON.stringify({ writeKey, batch: [{ type: "page", userId: "A" }] }) + padding;
  expect(await prepare(bulk, `{${padding}`)).toBeUndefined();
  expect(await prepare(bulk, body("new"))).toBeUndefined();
  const renewed = compileConfig({ write_keys: { web: "new" } });
  expect(await prepare(bulk, body("key"), renewed)).toBeUndefined();
  expect((await prepare(bulk, body("new"), renewed)).encodedEvents).toHaveLength(1);
});
