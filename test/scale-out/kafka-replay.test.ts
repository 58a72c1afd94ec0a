import fc from "fast-check";
import { expect, test } from "vitest";
import { mapAtMost } from "../../src/util/groups.ts";
import { caughtUp, consuming, memberCount, newName, newTopic, PATIENTLY, produce } from "../support/kafka.ts";
import { startServer } from "../support/server.ts";
import { newSharedStore } from "../support/test-store.ts";

const SEED = Number(process.env.SEED ?? 1);
const [EVENTS, PEOPLE] = [6000, 40];
const START = Date.parse("2024-01-01");

const paid = { event: "Paid", of: "properties.total" };
const DEFINITIONS = {
  identity: { namespace: "0b0e7c1a-52d5-4c0e-9d53-6f1f6d1c2a77" },
  attributes: {
    spent: { ...paid, aggregate: "sum" },
    spent_once: { ...paid, aggregate: "sum", once_per: "properties.order" },
    first_total: { ...paid, aggregate: "first" },
    latest_totals: { ...paid, aggregate: "list", limit: 5 },
    sessions: { aggregate: "sessions" },
  },
  audiences: { big: "spent > 2000" },
};

/** IdentityResolver have two devices, log in now and then, and sometimes borrow a neighbour's. Some never log in. */
function history() {
  const draws = fc.sample(fc.noBias(fc.tuple(fc.nat(PEOPLE - 1), fc.nat(99), fc.nat(99))), {
    seed: SEED,
    numRuns: EVENTS,
  });
  return draws.map(([person, kind, total], index) => {
    const owner = kind === 0 && person % 5 === 0 ? person + 1 : person;
    const userId = kind < 30 && person % 7 !== 6 ? `u${person}` : undefined;
    const traits = { email: `p${person}@example.com`, level: total };
    return {
      messageId: `m${index}`,
      timestamp: new Date(START + index * 61_000).toISOString(),
      userId,
      anonymousId: `d${owner}-${total % 2}`,
      ...(userId && kind < 5
        ? { type: "identify", traits }
        : { type: "track", event: kind % 2 ? "Paid" : "Viewed", properties: { total, order: kind } }),
    };
  });
}

test(`three consumers, one killed, and then a replay, agree with one server fed in order (SEED=${SEED})`, async () => {
  const events = history();
  const refs = [
    ...new Set(
      events.flatMap(({ userId, anonymousId }) => [
        `user_id:${userId ?? "u0"}`,
        `anonymous_id:${anonymousId}`,
      ]),
    ),
  ];
  const profilesAt = (server) => mapAtMost(refs, 8, (ref) => server.json(`/profiles/${ref}?at=2025-01-01`));
  const alone = await startServer({ config: DEFINITIONS });
  await alone.send(...events);
  const expected = await profilesAt(alone);
  expect(new Set(expected.map(({ id }) => id)).size).toBeGreaterThanOrEqual(PEOPLE);
  await alone.stop();

  const repeated = [...events, ...events.filter((_, index) => index % 4 === 0)];
  const places = fc.sample(fc.noBias(fc.nat()), { seed: SEED, numRuns: repeated.length });
  const shuffled = [...repeated.keys()].sort((a, b) => places[a] - places[b]).map((index) => repeated[index]);
  const topic = await newTopic({ partitions: 24 });
  const config = { ...DEFINITIONS, store: newSharedStore("cassandra"), kafka: consuming(topic) };
  const survivor = await startServer({ config });
  const [other, victim] = await Promise.all([startServer({ config }), startServer({ config })]);
  await expect.poll(() => memberCount(config.kafka.group), PATIENTLY).toBe(3);

  const storedBy = async (server) => (await server.json("/status")).events.stored;
  const firstHalf = produce(topic, shuffled.splice(0, shuffled.length / 2));
  await expect.poll(() => storedBy(victim), { ...PATIENTLY, interval: 5 }).toBeGreaterThan(0);
  await victim.stop("SIGKILL");
  await firstHalf;
  await produce(topic, shuffled);
  await caughtUp(survivor);
  expect(Math.min(await storedBy(survivor), await storedBy(other))).toBeGreaterThan(0);
  expect(await profilesAt(survivor)).toEqual(expected);
  await Promise.all([survivor.stop(), other.stop()]);

  const replayer = await startServer({ config: { ...config, kafka: { ...config.kafka, group: newName() } } });
  await caughtUp(replayer);
  expect(await storedBy(replayer)).toBeGreaterThanOrEqual(repeated.length);
  expect(await profilesAt(replayer)).toEqual(expected);
  await replayer.settled();
  expect(await profilesAt(replayer)).toEqual(expected);
});
