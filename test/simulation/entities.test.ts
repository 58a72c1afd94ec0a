import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { EntityBuilding } from "../../src/core/errors.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { pause } from "../../src/util/sleep.ts";
import {
  entities,
  followingShop,
  KEYS,
  message,
  settingsWith,
  withEntityActions,
} from "../engine/entity-stories.ts";
import { REFS, START } from "../engine/stories.ts";
import { Reference } from "../reference/reference.ts";
import { expectTrueEntities } from "../support/entities.ts";
import { withNamespace } from "../support/harness.ts";
import { changesOf, expectTrueLists, replay } from "../support/memberships.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { decideOn } from "../support/test-engine.ts";
import { SETTLING_MS } from "./network.ts";
import { inVirtualTime, keepVirtualTime, type Server, sending, World } from "./world.ts";

keepVirtualTime();

const seed = fc.integer({ min: 1 });

/** Ids and times of their own, so that no order may matter. Each has a sender, so that every server accepts it. */
const events = fc
  .uniqueArray(message, { selector: ({ timestamp }) => timestamp, minLength: 45, maxLength: 50 })
  .map((messages) =>
    messages.map((each, index) => ({
      ...each,
      anonymousId: each.anonymousId ?? (each.userId ? undefined : "m"),
      messageId: `m${index}`,
    })),
  );

function referenceOf(settings: object, batch: object[]) {
  const reference = new Reference(withNamespace(settings));
  reference.receive({ batch }, START + 1);
  return reference;
}

async function inWorld(seed: number, play: (world: World) => Promise<void>) {
  // No window's edge falls in the minutes after this.
  vi.setSystemTime(START + 60_000);
  const world = new World(seed);
  await inVirtualTime(play(world).finally(() => world.end()));
  expect(world.bugs).toEqual([]);
}

async function calmDown(world: World) {
  world.weather.faultRate = 0;
  await pause(6 * SETTLING_MS);
  await world.settle();
  while ((await world.servers[0].engine.deliveries.counts()).pending > 0) await pause(1000);
}

/** A server either refuses, or counts every acknowledged event by the definitions that it has in force. */
async function expectWholeFigures(world: World, server: Server, batch: object[]) {
  const { engine } = server;
  const answer = await world.attempt(async () => {
    const { config } = engine;
    const reads = config.definitions.entityTypes.flatMap((type) =>
      KEYS[type.name].slice(0, 2).map(async (key) => [type.name, key, await engine.entities.read(type, key)]),
    );
    const [profile, ...found] = await Promise.all([engine.profiles.read("user_id:A"), ...reads]).catch(
      (error) => {
        if (error instanceof EntityBuilding) return [];
        throw error;
      },
    );
    return found.length > 0 && config === engine.config ? { plain: config.plain, profile, found } : undefined;
  }, server);
  if (!answer?.value) return;
  const { plain, profile, found } = answer.value;
  const reference = referenceOf(plain, batch);
  expect(profile).toEqual(reference.profile("user_id:A", Date.now()));
  for (const [type, key, entity] of found)
    expect(entity, `${type} ${key}`).toEqual(reference.entity(type, key, Date.now()));
}

test("types that change on one server at a time never give a partial figure", { timeout: 0 }, async () => {
  const settings = entities.map((each) => settingsWith(each));
  const story = fc.record({ seed, before: settings, after: settings, events });
  const property = fc.asyncProperty(story, ({ seed, before, after, events }) =>
    inWorld(seed, async (world) => {
      const { below, pick } = world.weather;
      await Promise.all([before, before, before].map((each) => world.start(each)));
      const waiting = [...events];
      const acknowledged = waiting.splice(0, 12);
      await world.insist(sending(acknowledged));
      world.weather.faultRate = 0.08;

      while (waiting.length > 0) {
        const client = async () => {
          await pause(below(SETTLING_MS));
          const fresh = waiting.splice(0, 1 + below(2));
          await world.insist(sending([...(below(3) === 0 ? [pick(acknowledged)] : []), ...fresh]));
          acknowledged.push(...fresh);
        };
        const replaceOne = async () => {
          await pause(below(SETTLING_MS));
          pick(world.servers).crash();
          await world.start(after);
        };
        await Promise.all([replaceOne(), client(), client(), client(), client()]);
        await Promise.all(world.servers.map((server) => expectWholeFigures(world, server, acknowledged)));
      }

      for (const server of world.servers.filter(({ settings }) => settings !== after)) server.crash();
      await calmDown(world);
      const reference = referenceOf(after, acknowledged);
      const { engine } = pick(world.servers);
      await expectTrueEntities(engine, reference, KEYS, Date.now());
      expect(await Promise.all(REFS.map((ref) => engine.profiles.read(ref)))).toEqual(
        reference.lookUpAll(REFS, Date.now()),
      );
      await expectTrueLists(engine, reference.profiles(Date.now()), reference.entities(Date.now()));
    }),
  );
  await fc.assert(property, { ...seeded(engineRuns(8)), endOnFailure: true });
});

test("a company and each of its people fire once, and history fires nothing", { timeout: 0 }, async () => {
  const settings = withEntityActions(followingShop({ seats: 3 }));
  const companies = ["live0", "live1", "live2", "old0", "old1"];
  const used = (groupId: string, name: string) => ({
    ...{
      type: "track",
      event: "Used",
      userId: `${groupId}/${name}`,
      messageId: "used",
      context: { groupId },
    },
    ...(groupId.startsWith("old") && { timestamp: START - 2 * 86_400_000 }),
  });
  const property = fc.asyncProperty(seed, (seed) =>
    inWorld(seed, async (world) => {
      const { below, pick } = world.weather;
      await Promise.all([settings, settings, settings].map((each) => world.start(each)));
      await world.insist(sending(companies.map((key) => used(key, "a"))));
      await world.settle();
      world.weather.faultRate = 0.08;
      const join = async (key: string, name: string) => {
        await pause(below(below(2) === 0 ? 100 : 4 * SETTLING_MS));
        await world.insist(sending([used(key, name)]));
      };
      const crashes = async () => {
        for (let count = 0; count < 3; count++) {
          await pause(below(2 * SETTLING_MS));
          pick(world.servers).crash();
          await world.start(settings);
        }
      };
      await Promise.all([
        crashes(),
        ...companies.flatMap((key) => ["b", "c", "d"].map((name) => join(key, name))),
      ]);
      await calmDown(world);

      const fired = [...world.delivered.values()].map(
        ({ type, data }) => `${type} ${data.entity?.key ?? data.profile.identifiers[0].value}`,
      );
      const expected = companies.flatMap((key) =>
        (key.startsWith("old") ? ["__backfill"] : ["", "__backfill"]).flatMap((suffix) => [
          `entered__company_big${suffix} ${key}`,
          ...["a", "b", "c", "d"].map((name) => `entered__at_big${suffix} ${key}/${name}`),
        ]),
      );
      expect(fired.sort()).toEqual(expected.sort());
      expect(replay(await changesOf(world.servers[0].engine)).at_big).toHaveLength(4 * companies.length);
    }),
  );
  await fc.assert(property, { ...seeded(engineRuns(8)), endOnFailure: true });
});

test("decisions that race on several servers never exceed a device's cap", { timeout: 0 }, async () => {
  const settings = {
    entities: { device: { key: "context.till" } },
    actions: { coupon: { on: { event: "Cart" }, cap: { count: 2, per: "device" } } },
  };
  const property = fc.asyncProperty(seed, (seed) =>
    inWorld(seed, async (world) => {
      await Promise.all([settings, settings, settings].map((each) => world.start(each)));
      world.weather.faultRate = 0.05;
      const ask = async (_: unknown, index: number) => {
        const batch = [
          { type: "track", event: "Cart", userId: `u${index}`, messageId: "m", context: { till: "t" } },
        ];
        const { value } = await world.insist(({ engine }) => {
          const receivedAt = engine.clock();
          return decideOn(engine, segmentBatch({ batch }, { receivedAt, source: "default" }), receivedAt);
        });
        return value;
      };
      expect((await Promise.all(Array.from({ length: 9 }, ask))).flat()).toHaveLength(2);
    }),
  );
  await fc.assert(property, { ...seeded(engineRuns(8)), endOnFailure: true });
});
