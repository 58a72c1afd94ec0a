import { describe, expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { TABLES } from "../../src/core/store.ts";
import { rowsOf } from "../support/harness.ts";
import { identify, login, page, track } from "../support/messages.ts";
import { HOUR, Stage } from "../support/stage.ts";

const EMAIL = "ann.private@example.com";
const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };
const payload = { value: "traits.email" };

async function start(limits = {}) {
  const stage = await Stage.start(
    compileConfig({
      identity: {
        types: ["user_id", "email", "anonymous_id"].map((name) => ({ name, limit: limits[name] })),
      },
      attributes: { orders: { event: "Order", aggregate: "count" } },
      audiences: { buyers: "orders > 0" },
      actions: {
        greet: { on: { event: "Asked" }, payload },
        receipt: { on: { event: "Paid" }, payload, webhook },
      },
    }),
  );
  const { engine } = stage;
  return Object.assign(stage, {
    read: (ref: string) => stage.engine.profiles.read(ref),
    async erase(ref: string) {
      const id = await engine.erase(ref);
      await stage.wait(60_000);
      return id;
    },
    async tablesWith(text: string) {
      const texts = await Promise.all(
        TABLES.map(async (table) => JSON.stringify(await rowsOf(stage.store, table))),
      );
      return TABLES.filter((_, index) => texts[index].includes(text));
    },
  });
}

test("an identifier that an erased person was unlinked from starts a whole profile with its first event", async () => {
  const stage = await start();
  const { corrections } = stage.engine;
  await stage.send(login("ann", "d"));
  await corrections.make("unlink", ["user_id:ann", "anonymous_id:d"]);
  await stage.erase("user_id:ann");
  await stage.receive([page({ anonymousId: "d" })]);
  const profile = await stage.read("anonymous_id:d");
  expect(profile.eventCount).toBe(1);
  expect(await stage.read(profile.id)).toEqual(profile);
  expect(await stage.engine.search("d")).toEqual([profile]);
  const exported = [];
  for await (const some of stage.engine.queries.profiles({})) exported.push(...some);
  expect(exported).toEqual([profile]);
});

describe.each([
  [
    "an unlink",
    { anonymousId: "d" },
    ({ engine }) => engine.corrections.make("unlink", ["user_id:ann", "anonymous_id:d"]),
  ],
  [
    "an undone merge",
    { userId: "bob" },
    ({ engine }) => engine.corrections.undo("merge", ["user_id:ann", "user_id:bob"]),
  ],
  [
    "an earlier cookie and a login have taken the device away",
    { anonymousId: "d" },
    (stage) =>
      stage.send(
        page({ userId: "ann", anonymousId: "older", timestamp: stage.now - HOUR }),
        login("cy", "d"),
      ),
  ],
])("after %s", (_, who, part) => {
  test("an erasure takes the person's figures out of what other events have fired, and no one else's", async () => {
    const stage = await start({ anonymous_id: 1 });
    const [asked, paid, askedLater] = ["Asked", "Paid", "Asked"].map((name, index) =>
      track({ ...who, messageId: `m${index}` }, name),
    );
    await stage.send(identify({ userId: "ann", anonymousId: "d" }, { email: EMAIL }), page("bob"));
    await stage.engine.corrections.make("merge", ["user_id:ann", "user_id:bob"]);
    expect(await stage.decide(asked)).toEqual([{ name: "greet", payload: EMAIL }]);
    await stage.send(paid);
    await part(stage);
    await stage.send(
      identify(who.userId ?? { anonymousId: "d", userId: "cy" }, { email: "other@example.com" }),
    );
    const later = await stage.decide(askedLater);
    expect(later).toEqual([{ name: "greet", payload: expect.not.stringContaining(EMAIL) }]);
    expect(await stage.tablesWith(EMAIL)).toContain("firings");

    await stage.erase("user_id:ann");
    expect(await stage.tablesWith(EMAIL)).toEqual([]);
    expect(await stage.decide(asked)).toEqual([{ name: "greet", payload: null }]);
    expect(await stage.decide(paid)).toEqual([{ name: "receipt", payload: null }]);
    expect(await stage.decide(askedLater)).toEqual(later);
    expect(stage.webhooks()).toHaveLength(1);
  });
});

test("an erasure takes the events of cookies past the limit, unless they are someone else's", async () => {
  const stage = await start({ anonymous_id: 1 });
  const browsing = (anonymousId: string) =>
    page({ anonymousId, timestamp: stage.now }, { search: `typed-on-${anonymousId}` });
  const cookies = ["first", "late", "bobs", "unlinked"];
  const events = cookies.map(browsing);
  await stage.send(login("bob", "bobs"), ...events);
  for (const cookie of cookies) await stage.send(login("ann", cookie));
  await stage.send(...Array.from({ length: 1100 }, (_, index) => login("ann", `cookie-of-ann-${index}`)));
  await stage.engine.corrections.make("unlink", ["user_id:ann", "anonymous_id:unlinked"]);
  await stage.erase("user_id:ann");
  await stage.send(events[1]);
  for (const text of ["typed-on-first", "typed-on-late", "cookie-of-ann", "user_id:ann"])
    expect(await stage.tablesWith(text), text).toEqual([]);
  expect((await stage.profile("bob")).eventCount).toBe(2);
  expect((await stage.read("anonymous_id:unlinked")).eventCount).toBe(1);
});

test("a new event from an erased id puts no name on what was recorded before", async () => {
  const stage = await start();
  const { corrections, feed } = stage.engine;
  await stage.send(track("ann", "Order"), page("ann-work"), page("bob"));
  await corrections.make("unlink", ["user_id:ann", "user_id:bob"]);
  await stage.erase("user_id:ann");
  await stage.send(track("ann", "Order"));
  expect(await feed.latestOf("buyers", 10)).toMatchObject([
    { type: "entered", erased: false },
    { type: "exited", erased: true },
    { type: "entered", erased: true },
  ]);
  await corrections.make("merge", ["user_id:ann", "user_id:ann-work"]);
  expect((await stage.engine.audit({ limit: 10 })).items).toMatchObject([
    { action: "merge", identifiers: ["user_id:ann", "user_id:ann-work"] },
    { action: "erase", identifiers: [null] },
    { action: "unlink", identifiers: [null, "user_id:bob"] },
  ]);
});

test.each([
  ["a shared laptop", 10, true],
  ["a kiosk", 1, false],
])("erasing the profile of %s leaves it nobody's", async (_, user_id, isShared) => {
  const stage = await start({ user_id });
  await stage.send(login("ann", "laptop"), login("bob", "laptop"), page({ anonymousId: "laptop" }));
  await stage.erase("anonymous_id:laptop");
  expect(await stage.read("anonymous_id:laptop")).toBeUndefined();
  await stage.send(page({ anonymousId: "laptop" }));
  await stage.send(login("ann", "laptop"));
  expect((await stage.profile("ann")).eventCount).toBe(2);
  expect((await stage.profile("bob")).identifiers).toHaveLength(isShared ? 2 : 1);
  expect((await stage.read("anonymous_id:laptop")).eventCount).toBe(1);
});
