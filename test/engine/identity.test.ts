import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Reference } from "../reference/reference.ts";
import { READ_AT, workedCases } from "../reference/worked-cases.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { IS_FULL } from "../support/scale.ts";
import { engineRuns, seeded } from "../support/seeded.ts";

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

describe("worked cases", () => {
  test.each(workedCases)("$name", async ({ config, requests, check }) => {
    const twice = [...requests, ...requests];
    const orders = fc.sample(
      fc.shuffledSubarray(twice, { minLength: twice.length }),
      seeded(IS_FULL ? 4 : 1),
    );
    for (const order of [requests, requests.toReversed(), ...orders]) {
      const harness = await Harness.start(config);
      harness.now = READ_AT;
      for (const { batch, receivedAt } of order) await harness.send(batch, receivedAt);
      await check((ref) => harness.profile(ref));
      await harness.settle();
      await check((ref) => harness.profile(ref));
    }
  });
});

describe("link graphs", () => {
  const NAMES = ["t0", "t1", "t2", "t3", "t4"];
  const typesOf = (kinds: string[], limits: number[]) =>
    NAMES.map((name, index) => ({ name, kind: kinds[index], limit: limits[index], from: `context.${name}` }));
  const eventWith = (identifiers: number[][], index: number) => ({
    type: "page",
    messageId: `m${index}`,
    timestamp: Date.parse("2026-03-01") + ((index * 7) % 11),
    context: Object.fromEntries(
      NAMES.map((name, type) => [
        name,
        identifiers.filter(([own]) => own === type).map(([, value]) => `v${value}`),
      ]),
    ),
  });

  async function expectAgreement(types: object[], events: number[][][]) {
    const config = { identity: { types } };
    const harness = await Harness.start(config);
    const reference = new Reference(withNamespace(config));
    const batch = events.map(eventWith);
    reference.receive({ batch }, harness.now);
    await harness.send(batch);
    const refs = [...new Set(events.flat().map(([type, value]) => `t${type}:v${value}`))];
    const profiles = [];
    for (const ref of refs) profiles.push(await harness.profile(ref));
    expect(profiles).toEqual(reference.lookUpAll(refs, harness.now));
    return harness.engine.identityHealth();
  }

  const kinds = fc.constantFrom(
    ["account", "contact", "device", "device", "device"],
    ["account", "account", "contact", "contact", "device"],
    ["account", "device", "device", "device", "device"],
    ["device", "device", "device", "device", "device"],
  );

  test("any graph gives the reference's profiles, crowds and tangles included", async () => {
    const graph = fc.constantFrom(3, 8, 25).chain((values) => {
      const identifier = fc.tuple(fc.nat(4), fc.nat(values));
      return fc.array(fc.array(identifier, { minLength: 1, maxLength: 3 }), {
        maxLength: values * 7,
        size: "max",
      });
    });
    const limits = fc.array(fc.constantFrom(1, 2, 3, 50, 50), { minLength: 5, maxLength: 5 });
    const met = { crowds: 0, tangled: 0 };
    const property = fc.asyncProperty(kinds, limits, graph, async (kind, limit, events) => {
      const { crowds, tangled } = await expectAgreement(typesOf(kind, limit), events);
      met.crowds += crowds.count;
      met.tangled += tangled.count;
    });
    // Random graphs seldom have a tangle, so one with a tangle and a crowd is always among them.
    const tangle = upTo(11).flatMap((value) => [
      [
        [0, value],
        [2, value],
        [3, 0],
      ],
      [
        [2, value],
        [2, 0],
        [4, value],
      ],
    ]);
    const examples = [[["account", "contact", "device", "device", "device"], [3, 50, 50, 50, 50], tangle]];
    await fc.assert(property, { ...seeded(engineRuns(80, 3) + 1), examples });
    expect(Math.min(met.crowds, met.tangled)).toBeGreaterThan(0);
  });

  const plain = typesOf(["account", "contact", "device", "device", "device"], [10, 10, 500, 50, 50]);
  const star = (devices: number) =>
    upTo(devices - 1).map((value) => [
      [2, 0],
      [2, value],
    ]);

  test.each([
    [100, 0],
    [101, 101],
  ])("a cluster of %i identifiers has %i in a tangle", async (size, tangled) => {
    const health = await expectAgreement(plain, [...star(size), [[2, 5]]]);
    expect(health).toMatchObject({ identifiers: size, tangled: { count: tangled }, crowds: { count: 0 } });
  });

  test.each([
    [10, 0],
    [11, 12],
  ])("a cluster linked to %i accounts has %i in a tangle", async (accounts, tangled) => {
    const logins = upTo(accounts).map((value) => [
      [0, value],
      [2, value],
    ]);
    expect((await expectAgreement(plain, [...star(12), ...logins])).tangled.count).toBe(tangled);
  });
});

test("a crowd of thousands costs a read no more rows than a crowd of a hundred", async () => {
  const rowsRead = async (accounts: number) => {
    const store = new MemoryStore();
    const harness = await Harness.start({}, store);
    await harness.send(upTo(accounts).map((userId) => ({ type: "page", userId, anonymousId: "kiosk" })));
    store.reads.rows = 0;
    expect((await harness.profile("user_id:1"))?.identifiers).toEqual([
      { type: "user_id", value: "1", shared: false },
    ]);
    const { rows } = store.reads;
    const { crowds } = await harness.engine.identityHealth();
    expect(crowds).toEqual({
      count: 1,
      examples: [{ identifier: "anonymous_id:kiosk", type: "user_id", links: accounts }],
    });
    return rows;
  };
  expect(await rowsRead(3000)).toBe(await rowsRead(100));
});

test("events that tie on time, position and id are ordered the same however they arrive", async () => {
  const requests = [
    [{ type: "track", event: "One", userId: "A", anonymousId: "c" }],
    [{ type: "track", event: "Two", userId: "A" }],
    [{ type: "track", event: "One", anonymousId: "c" }],
  ].map((batch) =>
    batch.map((event, index) => ({
      ...event,
      messageId: "same",
      timestamp: "2026-01-01",
      properties: { index },
    })),
  );
  const listAfter = async (order: object[][]) => {
    const harness = await Harness.start({
      attributes: { all: { aggregate: "list", of: "[event, ids.user_id]" } },
    });
    for (const batch of order) await harness.send(batch);
    return (await harness.profile("user_id:A"))?.attributes.all;
  };
  expect(await listAfter(requests)).toHaveLength(3);
  expect(await listAfter(requests.toReversed())).toEqual(await listAfter(requests));
});
