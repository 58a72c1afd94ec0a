import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { Harness, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { page, track } from "../support/messages.ts";
import { Stage } from "../support/stage.ts";

const TWO_COOKIES = { identity: { types: [{ name: "user_id" }, { name: "anonymous_id", limit: 2 }] } };
const seen = (anonymousId: string, day: number, messageId?: string) =>
  page({ userId: "A", anonymousId, messageId, timestamp: Date.UTC(2026, 1, day) });
const cookiesOf = async (harness: Harness) =>
  (await harness.profile("user_id:A")).identifiers.slice(1).map(({ value }) => value);

test("a cookie past the limit takes nothing away, and fires nothing again", async () => {
  const stage = await Stage.start(
    compileConfig({
      ...TWO_COOKIES,
      attributes: { spend: { event: "Order", aggregate: "sum", of: "properties.total" } },
      audiences: { vip: "spend >= 1000" },
      actions: {
        tell: { on: { entered: "vip" }, webhook: { url: "http://127.0.0.1/", secret: "c2VjcmV0" } },
      },
    }),
  );
  await stage.send(
    page({ userId: "A", anonymousId: "z" }),
    track({ anonymousId: "z" }, "Order", { total: 1500 }),
  );
  for (const anonymousId of ["c", "b", "a"]) await stage.send(page({ userId: "A", anonymousId }));
  expect(await stage.profile("A")).toMatchObject({
    attributes: { spend: 1500 },
    identifiers: [{ value: "A" }, { value: "c" }, { value: "z" }],
  });
  expect(stage.webhooks()).toHaveLength(1);
});

test("a link's time is its earliest event's, whenever that arrives, even as a repeat", async () => {
  const harness = await Harness.start(TWO_COOKIES);
  await harness.send([seen("a", 10), seen("b", 11), seen("c", 12, "twice")]);
  expect(await cookiesOf(harness)).toEqual(["a", "b"]);
  await harness.send([seen("c", 9, "twice")]);
  expect(await cookiesOf(harness)).toEqual(["a", "c"]);
  await harness.restart(TWO_COOKIES);
  await harness.send([seen("a", 20), seen("c", 21)]);
  await harness.settle();
  expect(await cookiesOf(harness)).toEqual(["a", "c"]);
  await harness.engine.corrections.make("unlink", ["user_id:A", "anonymous_id:c"]);
  expect(await cookiesOf(harness)).toEqual(["a", "b"]);
});

test("explain names the earliest event of each link, also after a restart, and says which are past the limit", async () => {
  const harness = await Harness.start(TWO_COOKIES);
  await harness.send([
    seen("a", 11, "a-later"),
    seen("a", 10, "a-first"),
    seen("b", 12, "b"),
    seen("c", 13, "c"),
  ]);
  await harness.restart(TWO_COOKIES);
  await harness.send([seen("a", 14, "a-latest")]);
  expect(await harness.engine.explain("user_id:A")).toMatchObject({
    links: [{ event: { id: "a-first" } }, { event: { id: "b" } }],
    ignored: [{ identifiers: ["user_id:A", "anonymous_id:c"], rule: "limit", event: { id: "c" } }],
  });
});

test("the rows of a link do not grow with restarts", async () => {
  const harness = await Harness.start();
  for (const day of [4, 5, 3, 2, 1, 6, 1]) {
    await harness.restart({});
    await harness.send([seen("a", day)]);
    await harness.settle();
  }
  // Each end has its name and one row of the link. The anchor also keeps the row that was written first.
  expect(await rowsOf(harness.store, "links")).toHaveLength(5);
});

test("an account with a thousand cookies costs a read no more rows than one with a hundred", async () => {
  const rowsRead = async (cookies: number) => {
    const store = new MemoryStore();
    const harness = await Harness.start(TWO_COOKIES, store);
    await harness.send(Array.from({ length: cookies }, (_, index) => seen(`c${index}`, 1)));
    store.reads.rows = 0;
    expect(await harness.engine.profiles.read("anonymous_id:c99")).toBeUndefined();
    return store.reads.rows;
  };
  expect(await rowsRead(1000)).toBe(await rowsRead(100));
});

test("by default an account keeps its earliest 500 cookies", async () => {
  const harness = await Harness.start();
  const later = Array.from({ length: 600 }, (_, index) => `k${index + 1}`);
  await harness.send([page({ anonymousId: "c" }), seen("c", 1)]);
  await harness.send(
    later
      .map((anonymousId, index) => page({ userId: "A", anonymousId, timestamp: Date.UTC(2026, 2) + index }))
      .reverse(),
  );
  expect((await harness.profile("user_id:A")).eventCount).toBe(602);
  expect(await cookiesOf(harness)).toEqual(["c", ...later.slice(0, 499)].sort());
});
