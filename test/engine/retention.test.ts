import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { TABLES } from "../../src/core/store.ts";
import { decodeRow } from "../../src/engine/storage/event-rows.ts";
import { Reference } from "../reference/reference.ts";
import { embeddedStore, Harness, rowsOf, withNamespace } from "../support/harness.ts";
import { changesOf, expectTrueLists } from "../support/memberships.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { tempFolder } from "../support/server.ts";
import { Stage } from "../support/stage.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { config, message, REFS, START } from "./stories.ts";

const DAY_MS = 86_400_000;
const weighted = (weight, record) => ({ weight, arbitrary: fc.record(record) });
const kind = fc.constant;

/** One event on each anchor, so that no profile is removed. */
const KEEP_ALIVE = [
  ...["A", "B", 7].map((userId) => ({ type: "page", userId })),
  ...["e", "f"].map((name) => ({ type: "identify", traits: { email: `${name}@example.com` } })),
  ...["c", "k", "m"].map((anonymousId) => ({ type: "page", anonymousId })),
  { type: "page", context: { device: { id: "d" } } },
];

const storedEvents = async ({ store }: Harness) =>
  (await rowsOf(store, "events")).flatMap(({ value }) => decodeRow(value).map(({ event }) => event));

const step = fc.oneof(
  weighted(8, { kind: kind("send"), messages: fc.array(message, { minLength: 1, maxLength: 6 }) }),
  weighted(3, { kind: kind("work") }),
  weighted(2, { kind: kind("check") }),
  weighted(2, { kind: kind("wait"), ms: fc.constantFrom(DAY_MS / 2, DAY_MS) }),
);

test("expired days count in no figure, before or after they leave the store", async () => {
  let purged = 0;
  const story = fc.array(step, { minLength: 15, maxLength: 40, size: "max" });
  const property = fc.asyncProperty(
    config,
    fc.constantFrom("2d", "3d", "8d"),
    story,
    async (defined, retention, steps) => {
      const settings = { ...defined, retention };
      const harness = await Harness.start(settings);
      harness.now = START + 1;
      const reference = new Reference(withNamespace(settings));
      let sent = 0;
      const send = async (messages) => {
        const batch = messages.map((each) => ({ ...each, messageId: `m${sent++}` }));
        reference.receive({ batch }, harness.now);
        await harness.send(batch);
      };
      const expectReads = async () =>
        expect(await Promise.all(REFS.map((ref) => harness.profile(ref)))).toEqual(
          reference.lookUpAll(REFS, harness.now),
        );

      await send(KEEP_ALIVE);
      for (const step of [...steps, { kind: "check" }]) {
        if (step.kind === "send") await send(step.messages);
        if (step.kind === "work") await harness.engine.worker.step();
        if (step.kind === "wait" && harness.now < START + 5 * DAY_MS) {
          harness.now += step.ms;
          await send(KEEP_ALIVE);
        }
        if (step.kind !== "check") continue;
        await expectReads();
        await harness.settle();
        await expectReads();
        await expectTrueLists(harness.engine, reference.profiles(harness.now));
      }
      const stored = await storedEvents(harness);
      const keptFrom = harness.engine.config.retention.keptFrom(harness.now);
      expect(stored.filter(({ time, type }) => time < keptFrom && type !== "identify")).toEqual([]);
      purged += sent - stored.length;
    },
  );
  await fc.assert(property, seeded(engineRuns(25, 3)));
  expect(purged).toBeGreaterThan(20);
});

const settings = {
  retention: "2d",
  audiences: { everyone: "true" },
  attributes: { pages: { event: "page", aggregate: "count" } },
};
const login = {
  type: "identify",
  userId: "A",
  anonymousId: "secret-cookie",
  traits: { plan: "secret-plan" },
};

test("traits and links outlive their events, until the profile has none left and is removed", async () => {
  const harness = await Harness.start(settings);
  const wait = async (days: number) => {
    harness.now += days * DAY_MS;
    await harness.settle();
  };
  await harness.send([login, ...Array(5).fill({ type: "page", userId: "A" })]);
  await wait(2);
  await harness.send([{ type: "page", anonymousId: "secret-cookie" }]);
  await wait(0.49);
  expect((await harness.profile("user_id:A"))?.attributes).toEqual({ pages: 6 });
  await wait(0.01);
  expect(await harness.profile("user_id:A")).toMatchObject({
    eventCount: 1,
    attributes: { pages: 1 },
    traits: { plan: "secret-plan" },
  });
  expect((await harness.events("user_id:A"))?.map(({ type }) => type)).toEqual(["page"]);
  expect((await storedEvents(harness)).map(({ type }) => type).sort()).toEqual(["identify", "page"]);

  await wait(2);
  expect(await harness.profile("user_id:A")).toBeUndefined();
  expect((await changesOf(harness.engine)).at(-1)).toMatchObject({ type: "exited", cause: "time" });
  for (const table of TABLES.filter((name) => !["meta", "work", "changes", "timers"].includes(name)))
    expect(await rowsOf(harness.store, table), table).toEqual([]);

  await harness.send([login]);
  expect((await harness.profile("anonymous_id:secret-cookie"))?.identifiers).toHaveLength(2);
});

test("a new retention applies to stored history, and lengthening it brings nothing back", async () => {
  const { retention, ...forEver } = settings;
  const harness = await Harness.start(forEver);
  await harness.send(
    [0, 0, 0, 9, 9].map((days) => ({ type: "page", userId: "A", timestamp: harness.now - days * DAY_MS })),
  );
  const counts = [];
  for (const each of [forEver, settings, { ...settings, retention: "30d" }]) {
    await harness.restart(each);
    await harness.settle();
    counts.push([(await harness.profile("user_id:A"))?.eventCount, (await storedEvents(harness)).length]);
  }
  expect(counts).toEqual([
    [5, 5],
    [3, 3],
    [3, 3],
  ]);
});

test("someone who comes back after their profile has expired is told of again", async () => {
  const tell = { on: { entered: "everyone" }, webhook: { url: "http://127.0.0.1/", secret: "c2VjcmV0" } };
  const stage = await Stage.start(compileConfig({ ...settings, actions: { tell } }));
  for (const _ of ["first visit", "second"]) {
    await stage.send({ type: "page", userId: "A" });
    await stage.wait(4 * DAY_MS);
    expect([stage.webhooks().length, await stage.profile("A")]).toEqual([1, undefined]);
  }
});

test.runIf(IS_EMBEDDED)("a large purge frees the disk, with no further events", async () => {
  const folder = tempFolder();
  const bytesOnDisk = () =>
    readdirSync(folder).reduce(
      (total, name) => total + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0),
      0,
    );
  const harness = await Harness.start({ retention: "3d" }, await embeddedStore(folder));
  for (let user = 0; user < 40; user++) {
    const properties = { noise: randomBytes(100_000).toString("base64") };
    await harness.send([{ type: "page", userId: `gone-${user}`, properties }]);
  }
  await harness.settle();
  const before = bytesOnDisk();

  harness.now += 5 * DAY_MS;
  await harness.send([{ type: "page", userId: "kept" }]);
  await harness.settle();
  await expect.poll(bytesOnDisk, { timeout: 60_000 }).toBeLessThan(before / 10);
  expect((await harness.profile("user_id:kept"))?.eventCount).toBe(1);
});
