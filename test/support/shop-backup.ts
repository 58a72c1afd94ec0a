import { join } from "node:path";
import { expect } from "vitest";
import { identify, login, page, track } from "./messages.ts";
import { ask, command, correct, erase, feedOf, membersOf, type Server } from "./operator.ts";
import { EVENTUALLY, startReceiver } from "./receiver.ts";
import { startServer } from "./server.ts";
import { startTraffic } from "./traffic.ts";

const REFS = ["user_id:ann", "user_id:ann2", "user_id:bob", "anonymous_id:laptop", "anonymous_id:borrowed"];
const BUSY_USERS = ["busy1", "busy2", "busy3"];
/** What could break a line, or be changed on the way through a file. */
const AWKWARD = "a\nb\r\u2028c\u2029\u0000\ud800é😀";
const HOOKS = ["joined", "receipt"];

const decide = async (server: Server, messageId: string) =>
  (await ask(server, "POST", "/decide", track({ userId: "bob", messageId }, "Asked"))).body.actions;

const stateOf = async (server: Server) => ({
  profiles: await Promise.all(REFS.map(server.profile)),
  events: await Promise.all(REFS.map(server.events)),
  explanation: await server.json("/profiles/user_id:ann/explain"),
  buyers: await membersOf(server, "buyers"),
  audit: await server.json("/audit"),
});

/** Backs up a shop that has some of everything, under load. It takes a restore several requests. */
export async function backUpShop() {
  const receiver = await startReceiver();
  const config = {
    attributes: { spend: { event: "Order", aggregate: "sum", of: "properties.total" } },
    audiences: { buyers: "spend > 0" },
    actions: {
      joined: { on: { entered: "buyers" }, backfill: true, webhook: receiver.webhook("joined") },
      receipt: { on: { event: "Order" }, backfill: true, webhook: receiver.webhook("receipt") },
      coupon: { on: { event: "Asked" }, cap: { count: 1 } },
    },
  };
  const sent = () => HOOKS.map((name) => receiver.at(name).length);
  const source = await startServer({ config });
  const order = track({ userId: "ann", messageId: "first-order" }, "Order", { total: 10 });
  const erased = identify({ userId: "gone", timestamp: Date.now() - 60_000 }, { email: "gone@example.com" });
  await source.send(
    ...[order, erased, identify("ann", { email: "ann@example.com", note: AWKWARD }), page("ann2")],
    ...[login("ann", "laptop"), login("bob", "laptop"), page({ anonymousId: "laptop" })],
    ...[login("ann", "borrowed"), page({ anonymousId: "borrowed" })],
    ...Array.from({ length: 200 }, (_, index) => page(index % 2 ? "ann" : "bob", { text: "x".repeat(8000) })),
  );
  await correct(source, "POST", "/merges", "user_id:ann", "user_id:ann2");
  await correct(source, "POST", "/unlinks", "user_id:ann", "anonymous_id:borrowed");
  await erase(source, "user_id:gone");
  expect(await decide(source, "asked")).toMatchObject([{ name: "coupon" }]);
  await source.settled();
  await expect.poll(sent, EVENTUALLY).toEqual([1, 1]);
  const state = await stateOf(source);

  const traffic = startTraffic(source, BUSY_USERS);
  await expect.poll(() => traffic.acknowledged.length, EVENTUALLY).toBeGreaterThan(12);
  const file = join(source.cwd, "shop.backup");
  const acknowledged = [...traffic.acknowledged];
  expect(await command(source, "backup", file)).toMatchObject({ code: 0, stderr: "" });
  await traffic.stop();

  /** It sends the server more events. */
  const expectRestoredIn = async (target: Server) => {
    const kept = (await Promise.all(BUSY_USERS.map((user) => target.events(`user_id:${user}`)))).flat();
    expect(kept.map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged));
    for (const { ids } of kept.filter((_, index) => index % 10 === 0)) {
      const { identifiers } = await target.profile(`anonymous_id:${ids.anonymous_id}`);
      expect(identifiers[0].value).toBe(ids.user_id);
    }
    await target.settled();
    expect(await stateOf(target)).toEqual(state);
    expect(await feedOf(target)).toMatchObject([{ type: "entered", audience: "buyers", cause: "import" }]);

    const before = sent();
    await target.send(erased, order, track("bob", "Order", { total: 1 }));
    expect(await target.profile("user_id:gone")).toBeUndefined();
    expect([await decide(target, "asked"), await decide(target, "again")]).toMatchObject([
      [{ name: "coupon" }],
      [],
    ]);
    await target.settled();
    await expect.poll(async () => (await target.json("/status")).deliveries.pending, EVENTUALLY).toBe(0);
    // Bob's order is news, and nothing else is.
    expect(sent()).toEqual(before.map((count) => count + 1));
    for (const name of HOOKS) {
      const users = receiver.at(name).map(({ message }) => message.data.profile.identifiers[0].value);
      expect(users.filter((user) => user !== "bob")).toEqual(["ann"]);
    }
  };
  return { source, config, file, expectRestoredIn };
}
