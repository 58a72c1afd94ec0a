import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { AnnouncedCommits } from "../../src/engine/coordination/announced-commits.ts";
import { DistributedCoordinator } from "../../src/engine/coordination/distributed.ts";
import { sequenceIdAt } from "../../src/engine/storage/sequence-ids.ts";
import { pause } from "../../src/util/sleep.ts";
import { config, message, REFS, START } from "../engine/stories.ts";
import { Reference } from "../reference/reference.ts";
import { rowsOf, withNamespace } from "../support/harness.ts";
import { expectTrueLists } from "../support/memberships.ts";
import { IS_FULL } from "../support/scale.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { SETTLING_MS } from "./network.ts";
import { inVirtualTime, keepVirtualTime, sending, World } from "./world.ts";

keepVirtualTime();
afterEach(() => vi.restoreAllMocks());

const ROUNDS = 5;

/** Ids and times of their own, so that no order or batching of them may matter. */
const events = fc
  .uniqueArray(message, { selector: ({ timestamp }) => timestamp, minLength: 60, maxLength: 80 })
  .map((messages) => messages.map((each, index) => ({ ...each, messageId: `m${index}` })));

const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };
const actions = { receipt: { on: { event: "Order" }, backfill: true, payload: { value: "id" }, webhook } };
const acting = config.map((settings) => ({ ...settings, actions }));

const story = fc.record({ seed: fc.integer({ min: 1 }), configs: fc.tuple(acting, acting), events });

function referenceOf(settings: object, batch: object[]) {
  const reference = new Reference(withNamespace(settings));
  reference.receive({ batch }, START + 1);
  return reference;
}

async function expectAgreement(world: World, batch: object[], refs = REFS) {
  const checks = refs.map(async (ref) => {
    const { value, server } = await world.insist(({ engine }) => engine.profiles.read(ref));
    expect(value, ref).toEqual(referenceOf(server.settings, batch).profile(ref, Date.now()));
  });
  await Promise.all(checks);
}

/** Kills a server and starts one that may have the other definitions, or sets a clock far off for a while. */
async function meddle(world: World, configs: object[]) {
  const { below, pick } = world.weather;
  await pause(below(SETTLING_MS));
  const victim = pick(world.servers);
  if (below(2) === 0) {
    victim.crash();
    await world.start(pick(configs));
  } else {
    const jumpMs = pick([-30_000, -2500, 2500, 30_000]);
    victim.skewMs += jumpMs;
    await pause(below(2 * SETTLING_MS));
    victim.skewMs -= jumpMs;
  }
}

async function play({ seed, configs, events }) {
  // No window's edge falls in the minutes after this.
  vi.setSystemTime(START + 60_000);
  const world = new World(seed);
  const { below, pick } = world.weather;
  try {
    await Promise.all([configs[0], configs[0], configs[1]].map((settings) => world.start(settings)));
    world.weather.faultRate = 0.1;
    const waiting = [...events];
    const acknowledged = [];

    for (let round = 0; round < ROUNDS; round++) {
      const client = async () => {
        await pause(below(SETTLING_MS));
        const fresh = waiting.splice(0, 1 + below(2));
        const repeats = acknowledged.length > 0 && below(3) === 0 ? [pick(acknowledged)] : [];
        await world.insist(sending([...repeats, ...fresh]));
        acknowledged.push(...fresh);
      };
      await Promise.all([meddle(world, configs), ...Array.from({ length: 5 }, client)]);
      await expectAgreement(world, acknowledged);
    }

    // These senders give up. Each event may then count or not, but never in part.
    const strangers = waiting
      .slice(0, 8)
      .map((event, index) => ({ ...event, anonymousId: `stranger-${index}` }));
    world.weather.faultRate = 0.4;
    const answers = await Promise.all(strangers.map((event) => world.attempt(sending([event]))));
    world.weather.faultRate = 0;
    // The rolling change ends, since lists can agree with only one set of definitions.
    for (const server of world.servers.filter(({ settings }) => settings !== configs[1])) server.crash();
    await world.start(configs[1]);
    await pause(6 * SETTLING_MS);
    await world.settle();

    const refs = [...REFS, ...strangers.map(({ anonymousId }) => `anonymous_id:${anonymousId}`)];
    const pages = refs.map((ref) =>
      world.insist(({ engine }) => engine.profiles.events(ref, { limit: 1000 })),
    );
    const shown = (await Promise.all(pages)).flatMap(({ value }) => value?.items.map(({ id }) => id) ?? []);
    const counted = strangers.filter(({ messageId }, index) => answers[index] || shown.includes(messageId));
    await expectAgreement(world, [...acknowledged, ...counted], refs);
    const [{ engine }] = world.servers;
    const reference = referenceOf(configs[1], [...acknowledged, ...counted]);
    await expectTrueLists(engine, reference.profiles(Date.now()));

    while ((await engine.deliveries.counts()).pending > 0) await pause(1000);
    const orders = acknowledged.filter(
      ({ event, messageId }) => event === "Order" && shown.includes(messageId),
    );
    const receipts = [...world.delivered.values()].map(({ data }) => data.payload);
    for (const { messageId } of orders)
      expect(
        receipts.filter((id) => id === messageId),
        messageId,
      ).toHaveLength(1);
    expect(world.bugs).toEqual([]);
    return (await rowsOf(world.rows, "rollups")).length;
  } finally {
    world.end();
  }
}

async function simulate(runs: number) {
  let rollups = 0;
  const property = fc.asyncProperty(story, async (told) => {
    rollups += await inVirtualTime(play(told));
  });
  await fc.assert(property, { ...seeded(runs), endOnFailure: true });
  return rollups;
}

test("servers that crash, drift and lose writes agree with the reference", { timeout: 0 }, async () => {
  const runs = engineRuns(10);
  expect(await simulate(runs)).toBeGreaterThan(runs);
});

// These test the simulation itself, and may take many runs to do so. A planted bug shows as a wrong answer, or as a
// backlog that never clears.
const isCaught = ({ cause }) =>
  cause.name === "AssertionError" || cause.message === "The simulation is stuck";

test.runIf(IS_FULL)("it catches a watermark that does not wait for writes to settle", async () => {
  vi.spyOn(DistributedCoordinator.prototype, "settledBefore").mockImplementation(() =>
    sequenceIdAt(Date.now()),
  );
  await expect(simulate(30)).rejects.toSatisfy(isCaught);
});

test.runIf(IS_FULL)("it catches a half-written commit that nobody finishes", async () => {
  vi.spyOn(AnnouncedCommits.prototype, "announcements").mockImplementation(() => []);
  await expect(simulate(30)).rejects.toSatisfy(isCaught);
});
