import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { AnnouncedCommits } from "../../src/engine/coordination/announced-commits.ts";
import { sequenceIdAt } from "../../src/engine/storage/sequence-ids.ts";
import { pause } from "../../src/util/sleep.ts";
import { TINY_TUNING } from "../support/harness.ts";
import { changesOf, replay } from "../support/memberships.ts";
import { IS_FULL } from "../support/scale.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { withActions } from "../support/twin.ts";
import { SETTLING_MS } from "./network.ts";
import { SCRIPTS, type Script, START, shop } from "./scripts.ts";
import { inVirtualTime, keepVirtualTime, sending, World } from "./world.ts";

keepVirtualTime();
afterEach(() => vi.restoreAllMocks());

const [OLD_SETTINGS, NEW_SETTINGS] = [1000, 900].map((threshold) => withActions(shop(threshold)));
const CRASHES = 6;

interface Person extends Script {
  name: string;
}

/** Gives the messages ids, and puts the person's name before each of their identifiers. */
function personOf([name, script]: [string, Script]): Person {
  let count = 0;
  const own = (id?: string) => id && `${name}/${id}`;
  const cast = (message) => ({
    ...message,
    ...{ userId: own(message.userId), anonymousId: own(message.anonymousId), messageId: `m${count++}` },
  });
  const acts = script.acts.map((racing) => racing.map((batch) => batch.map(cast)));
  return { ...script, name, before: script.before?.map(cast), acts };
}

async function act(world: World, { acts }: Person) {
  const { below } = world.weather;
  await pause(below(4 * SETTLING_MS));
  for (const racing of acts) {
    // Some come so soon that the profile is cached and its last events have not settled.
    await pause(below(below(2) === 0 ? 100 : 2 * SETTLING_MS));
    await Promise.all(racing.map((batch) => world.insist(sending(batch))));
  }
}

/**
 * Replaces a server with one that has the new definitions, if there are any. Resolves to whether the crash came just
 * after a shard's step was recorded, and before its rows were written.
 */
async function crashOne(world: World, start: () => Promise<unknown>) {
  const { below, pick } = world.weather;
  await pause(below(2 * SETTLING_MS));
  const victim = pick(world.servers);
  if (below(3) > 0) {
    victim.connection.onSet = ({ partition }) => partition.startsWith("journal") && victim.crash();
    await Promise.race([victim.crashed, pause(2 * SETTLING_MS)]);
    victim.connection.onSet = () => {};
  }
  const isCutOff = !world.servers.includes(victim);
  if (!isCutOff) victim.crash();
  await start();
  return isCutOff;
}

async function deliverAll(world: World) {
  await world.settle();
  while ((await world.insist(({ engine }) => engine.deliveries.counts())).value.pending > 0)
    await pause(1000);
}

/** The receiver keeps one body for each webhook id, so a firing that was given a second id counts twice. */
function firingsOf(world: World, { name, fires }: Person) {
  const types = [...world.delivered.values()]
    .filter(({ data }) => data.profile.identifiers[0].value.startsWith(`${name}/`))
    .map(({ type }) => type);
  return Object.fromEntries(
    Object.keys(fires).map((action) => [action, types.filter((type) => type === action).length]),
  );
}

/** Resolves to the number of steps that a crash cut off. */
async function play({ seed, isEdited, cachedProfiles }) {
  vi.setSystemTime(START);
  const world = new World(seed);
  const people = Object.entries(SCRIPTS).map(personOf);
  const lastSettings = isEdited ? NEW_SETTINGS : OLD_SETTINGS;
  const start = (settings: object) => world.start(settings, { tuning: { ...TINY_TUNING, cachedProfiles } });
  try {
    await Promise.all([1, 2, 3].map(() => start(OLD_SETTINGS)));
    await world.insist(sending(people.flatMap(({ before }) => before ?? [])));
    await deliverAll(world);
    world.delivered.clear();

    world.weather.faultRate = 0.1;
    let cutOff = 0;
    const meddle = async () => {
      for (let crash = 0; crash < CRASHES; crash++)
        if (await crashOne(world, () => start(lastSettings))) cutOff++;
    };
    await Promise.all([meddle(), ...people.map((person) => act(world, person))]);
    world.weather.faultRate = 0;
    for (const server of world.servers.filter(({ settings }) => settings !== lastSettings)) server.crash();
    // Late writes land, and the last timer falls due.
    await pause(6 * SETTLING_MS);
    await deliverAll(world);

    const byName = (figureOf: (person: Person) => unknown) =>
      Object.fromEntries(people.map((each) => [each.name, figureOf(each)]));
    expect(byName((person) => firingsOf(world, person))).toEqual(byName(({ fires }) => fires));
    replay(await changesOf(world.servers[0].engine));
    expect(world.bugs).toEqual([]);
    return cutOff;
  } finally {
    world.end();
  }
}

async function simulate(runs: number) {
  const story = fc.record({
    seed: fc.noBias(fc.integer({ min: 1 })),
    isEdited: fc.boolean(),
    cachedProfiles: fc.constantFrom(1000, 1000, 6),
  });
  let cutOff = 0;
  const property = fc.asyncProperty(story, async (told) => {
    cutOff += await inVirtualTime(play(told));
  });
  await fc.assert(property, { ...seeded(runs), endOnFailure: true });
  return cutOff;
}

test("servers that crash and lose writes fire what they must, once, and nothing else", {
  timeout: 0,
}, async () => {
  expect(await simulate(engineRuns(24, 3))).toBeGreaterThan(0);
});

// This tests the simulation itself. About one run in 30 meets the planted bug, and the first that does ends the test.
test.runIf(IS_FULL)("it catches an update that counts events which have yet to land", async () => {
  vi.spyOn(AnnouncedCommits.prototype, "visibleThrough").mockImplementation(() => sequenceIdAt(Date.now()));
  await expect(simulate(300)).rejects.toMatchObject({ cause: { name: "AssertionError" } });
});
