import { expect, test } from "vitest";
import { Conflict } from "../../src/engine/identity/corrections.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { collected } from "../support/collected.ts";
import { Harness } from "../support/harness.ts";
import { identify, login, track } from "../support/messages.ts";
import { decideOn } from "../support/test-engine.ts";

async function exported({ engine }: Harness, ref: string) {
  const items = (await collected(await engine.queries.person(ref))).flat();
  const all = (kind: string) => items.flatMap((item) => item[kind] ?? []);
  return { profile: all("profile")[0], events: all("event"), firings: all("firing") };
}

test("an account or a contact that the store has never held is withheld, with its traits", async () => {
  const types = [
    { name: "user_id" },
    { name: "email" },
    { name: "phone", kind: "contact", from: "traits.mobile" },
  ];
  const harness = await Harness.start({ identity: { types } });
  const stale = (traits) => track({ userId: "ann@example.com", context: { traits } }, "View");
  await harness.send([
    stale({ email: "robert@example.com", name: "Robert" }),
    stale({ mobile: "+447700900123", name: "Robert" }),
    stale({ email: "ann@example.com", name: "Ann" }),
  ]);
  const output = JSON.stringify(await exported(harness, "user_id:ann@example.com"));
  expect(output).not.toMatch(/robert|7700900123/i);
  expect(output).toContain('{"email":"ann@example.com","name":"Ann"}');
});

test("traits that came with someone else's address reach neither the profile nor a firing", async () => {
  const harness = await Harness.start({
    attributes: {
      shouted: { value: "upperAscii(traits.name)" },
      names: { aggregate: "list", of: "traits.name" },
    },
    actions: { greet: { on: { event: "Visit" }, payload: { name: { value: "traits.name" } } } },
  });
  const send = async (...messages) => {
    harness.now += 1000;
    await harness.send(messages);
    await harness.settle();
  };
  const visit = () => {
    const receivedAt = ++harness.now;
    const arrivals = segmentBatch({ batch: [track("dan", "Visit")] }, { receivedAt, source: "default" });
    return decideOn(harness.engine, arrivals, receivedAt);
  };
  await send(identify("cat", { email: "cat@example.com" }), identify("dan", { name: "Dan" }));
  await visit();
  await send(identify("dan", { email: "cat@example.com", name: "Cat Jones" }));
  await harness.engine.corrections.make("unlink", ["user_id:dan", "email:cat@example.com"]);
  await visit();

  const output = await exported(harness, "user_id:dan");
  expect(JSON.stringify(output)).not.toMatch(/jones|cat@/i);
  expect(output).toMatchObject({
    profile: { traits: { name: "Dan" }, attributes: { shouted: "DAN", names: ["Dan"] }, eventCount: 4 },
    firings: [{ withheld: true }, { payload: { name: "Dan" } }],
  });
});

test("a crowd and an identifier in a tangle are refused, and the people around them are not", async () => {
  const harness = await Harness.start();
  const users = Array.from({ length: 11 }, (_, index) => `u${index}`);
  await harness.send([
    ...users.map((userId) => login(userId, "kiosk")),
    ...users.flatMap((userId) => [
      login(userId, `of-${userId}`),
      track({ anonymousId: `of-${userId}`, context: { device: { id: "hub" } } }, "View"),
    ]),
  ]);
  for (const ref of ["anonymous_id:kiosk", "device_id:hub", "anonymous_id:of-u1"])
    await expect(harness.engine.queries.person(ref), ref).rejects.toThrow(Conflict);
  expect((await exported(harness, "user_id:u1")).events).toHaveLength(3);
});

test("the person's own values stay whole, though they contain someone else's", async () => {
  const harness = await Harness.start();
  const spared = [
    "jim.bob@example.com",
    "to=jim.bob%40example.com",
    "customer-12",
    "customer-13",
    "rebob@example.com",
  ];
  const theirs = ["to bob@example.com.", "?to%3Dbob%40example.com", "/customer-1/"];
  await harness.send([
    identify("customer-1", { email: "bob@example.com" }),
    identify("customer-12", { email: "jim.bob@example.com" }),
    { type: "alias", userId: "customer-12", previousId: "customer-1" },
    track({ userId: "customer-12", context: { traits: { email: "bob@example.com" } } }, "View", {
      spared,
      theirs,
    }),
  ]);
  const { profile, events } = await exported(harness, "user_id:customer-12");
  expect(profile.traits).toEqual({ email: "jim.bob@example.com" });
  expect(events.find(({ event }) => event === "View").properties).toEqual({
    spared,
    theirs: ["to (withheld).", "?to%3D(withheld)", "/(withheld)/"],
  });
});
