import fc from "fast-check";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { Reference } from "../reference/reference.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { changesOf, expectTrueLists } from "../support/memberships.ts";
import { identify, track } from "../support/messages.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { Stage } from "../support/stage.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { watchTables } from "../support/watch-tables.ts";

const ignoring = (ignore: string[]) =>
  compileConfig(
    withNamespace({
      identity: { ignore },
      attributes: { spend: { event: "Order", aggregate: "sum", of: "properties.total" } },
      audiences: { small: "spend == 1", large: "spend > 1" },
    }),
  );
const order = (sender: string | object, total: number) => track(sender, "Order", { total });
const changesIn = async ({ engine }: Stage) =>
  (await changesOf(engine)).map(({ type, audience }) => `${type} ${audience}`);

test("someone who is ignored before their first event is handled joins no list, until they no longer are", async () => {
  const stage = await Stage.start(ignoring([]));
  await stage.receive([order("ann", 1)]);
  await stage.restart(ignoring(["ann"]));
  expect(await changesIn(stage)).toEqual([]);

  await stage.restart(ignoring([]));
  await stage.send(order("ann", 1));
  expect(await changesIn(stage)).toEqual(["entered small", "exited small", "entered large"]);
});

test.runIf(IS_EMBEDDED)(
  "someone who browses and logs in at once is published with no read of links",
  async () => {
    const stage = await Stage.start(ignoring([]));
    const used = watchTables(stage.store);
    const both = { userId: "ann", anonymousId: "laptop" };
    await stage.send(order({ anonymousId: "laptop" }, 1), identify(both, { email: "ann@example.com" }));
    expect(used.scans).not.toContain("links");
    await stage.send(order({ anonymousId: "laptop" }, 1));
    expect(await changesIn(stage)).toEqual(["entered small", "exited small", "entered large"]);
  },
);

test("new visitors who are logged in already are published with no read of links, whichever shards have their keys", async () => {
  const stage = await Stage.start(ignoring([]));
  const used = watchTables(stage.store);
  const users = ["ann", "bob", "cy", "dee"];
  await stage.send(...users.map((userId) => order({ userId, anonymousId: `${userId}-laptop` }, 1)));
  expect(used.scans).not.toContain("links");
  await stage.send(...users.map((userId) => order({ anonymousId: `${userId}-laptop` }, 1)));
  expect((await changesIn(stage)).sort()).toEqual(
    ["entered large", "entered small", "exited small"].flatMap((change) => users.map(() => change)),
  );
});

test("a new cookie that its account has no room for is a profile of its own", async () => {
  const identity = { types: [{ name: "user_id" }, { name: "anonymous_id", limit: 1 }] };
  const stage = await Stage.start(compileConfig({ ...ignoring([]).plain, identity }));
  const cookies = ["laptop", "phone", "tablet", "tv"];
  for (const anonymousId of cookies) await stage.send(identify({ userId: "ann", anonymousId }, {}));
  await stage.send(...cookies.map((anonymousId) => order({ anonymousId }, 1)));
  expect(await changesIn(stage)).toEqual(cookies.map(() => "entered small"));
});

test("first events in any shape of links give the reference's lists, and are counted once", async () => {
  const maybe = (...values: unknown[]) => fc.constantFrom(undefined, ...values);
  const message = fc.record({
    type: fc.constant("identify"),
    userId: maybe(undefined, undefined, "ann", "ann", "ann", "bob"),
    anonymousId: fc.constantFrom("laptop", "phone", "tablet"),
    traits: maybe(...Array(5), { email: "e@example.com" }),
    context: maybe(...Array(5), { device: { id: "d" } }),
  });
  const batches = fc.array(fc.array(message, { minLength: 2, maxLength: 5 }), { minLength: 2, maxLength: 3 });
  const property = fc.asyncProperty(fc.constantFrom(1, 2, 500), batches, async (limit, sent) => {
    const types = [
      { name: "user_id" },
      { name: "email" },
      { name: "anonymous_id", limit },
      { name: "device_id" },
    ];
    const settings = {
      identity: { types },
      attributes: { events: { aggregate: "count" } },
      audiences: Object.fromEntries(
        [1, 2, 3, 4, 5, 6].map((count) => [`with_${count}`, `events == ${count}`]),
      ),
    };
    const harness = await Harness.start(settings);
    // Until the first sweep has ended, every key is read from the store.
    await harness.settle();
    const reference = new Reference(withNamespace(settings));
    for (const [number, messages] of JSON.parse(JSON.stringify(sent)).entries()) {
      const batch = messages.map((each, index) => ({ ...each, messageId: `m${number}-${index}` }));
      reference.receive({ batch }, ++harness.now);
      await harness.send(batch);
      await harness.settle();
      await expectTrueLists(harness.engine, reference.profiles(harness.now));
    }
  });
  await fc.assert(property, seeded(engineRuns(500, 4)));
});
