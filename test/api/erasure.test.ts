import { expect, test } from "vitest";
import { identify, login, page, track } from "../support/messages.ts";
import { ask, correct, erase, feedOf, membersOf } from "../support/operator.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { findStored } from "../support/stored-text.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";

const ANN = {
  ...{ userId: "ann-account", secondId: "ann-second-account", email: "ann.private@example.com" },
  ...{ phone: "ann-phone-cookie", device: "ann-handset", street: "Quince Lane", sku: "rare-sku" },
  ...{ order: "order-of-ann", message: "message-of-ann", note: "rejected-note", search: "laptop-search" },
};
const TRACES = Object.values(ANN);
const HOUR_MS = 3_600_000;

/** Dated, as a replay is known by its timestamps. */
function annsEvents() {
  const { userId, secondId, email, phone, device, street, sku, order, message, search } = ANN;
  return [
    identify({ userId, anonymousId: phone }, { email, street }),
    page({ anonymousId: phone, context: { device: { id: device } } }),
    login(userId, "laptop"),
    page({ anonymousId: "laptop" }, { search }),
    track(secondId, "Complained", { street }),
    ...Array.from({ length: 150 }, (_, index) =>
      track(userId, "Order", { sku: `${sku}-${index}`, order: `${order}-${index}`, total: 2 }),
    ),
  ].map((event, index) => ({
    ...{ ...event, messageId: `${message}-${index}` },
    timestamp: new Date(Date.now() - HOUR_MS + index).toISOString(),
  }));
}

const configFor = (receiver: Awaited<ReturnType<typeof startReceiver>>) => ({
  attributes: {
    skus: { event: "Order", aggregate: "list", of: "properties.sku" },
    recent_skus: { event: "Order", aggregate: "top", of: "properties.sku", window: "30d" },
    spend: { event: "Order", aggregate: "sum", of: "properties.total", once_per: "properties.order" },
  },
  audiences: { buyers: "spend > 0" },
  actions: {
    joined: { on: { entered: "buyers" }, webhook: receiver.webhook("joined") },
    left: { on: { exited: "buyers" }, backfill: true, webhook: receiver.webhook("left") },
    stuck: { on: { event: "Complained" }, payload: { value: "traits" }, webhook: receiver.webhook("stuck") },
    greet: { on: { event: "Asked" }, cap: { count: 1 }, payload: { value: "traits.street" } },
  },
});

test.each([
  { when: "on a running server", restartsBefore: false, isKilledAfter: false },
  { when: "after a restart", restartsBefore: true, isKilledAfter: false },
  { when: "just before a kill -9", restartsBefore: false, isKilledAfter: true },
])("an erasure $when leaves nothing of the person, and all of everyone else", async (when) => {
  const receiver = await startReceiver({
    stuck: (response) => response.writeHead(503, { "retry-after": "3600" }).end(),
  });
  let server = await startServer({ config: configFor(receiver) });
  const { cwd } = server;
  const logs = [server.output];
  const restart = async (signal?: NodeJS.Signals) => {
    await server.stop(signal);
    server = await startServer({ cwd });
    logs.push(server.output);
  };
  const decide = async (userId: string) =>
    (await ask(server, "POST", "/decide", track(userId, "Asked"))).body.actions;

  const events = annsEvents();
  await server.send(...events, login("bob", "laptop"), track("bob", "Order", { sku: "bobs-sku", total: 5 }));
  await correct(server, "POST", "/merges", `user_id:${ANN.userId}`, `user_id:${ANN.secondId}`);
  await server.post("/v1/track", { userId: ANN.userId, properties: { note: ANN.note } });
  const wrapped = Buffer.from(JSON.stringify({ data: { email: ANN.userId } })).toString("base64url");
  await server.post("/com.snowplowanalytics.snowplow/tp2", { data: [{ e: "ue", ue_px: wrapped }] });
  await server.post("/v1/track", { userId: "bob" });
  expect((await server.json("/rejected")).rejected[1].raw).toContain(wrapped);
  expect(await decide(ANN.userId)).toEqual([{ name: "greet", payload: ANN.street }]);
  await expect
    .poll(() => server.json("/status"), EVENTUALLY)
    .toMatchObject({ backlog: 0, rollupSteps: expect.toSatisfy(Boolean), deliveries: { pending: 1 } });
  await expect.poll(async () => (await server.json("/deliveries")).deliveries, EVENTUALLY).toHaveLength(1);
  const ann = await server.profile(`email:${ANN.email}`);
  const bob = await server.profile("user_id:bob");
  const bobsEvents = await server.events("user_id:bob");
  expect([ann.eventCount, bob.eventCount, receiver.at("joined").length]).toEqual([155, 2, 2]);

  if (when.restartsBefore) await restart();
  const before = await findStored(cwd, TRACES);
  expect(Object.keys(before)).toEqual(TRACES);
  if (IS_EMBEDDED && when.restartsBefore)
    for (const places of Object.values(before)) expect(places).toEqual([expect.stringMatching(/\.ldb$/)]);
  const toldBefore = new Set((await feedOf(server)).map(({ id }) => id));

  expect(await erase(server, `email:${ANN.email}`)).toEqual({
    status: 200,
    body: { success: true, id: ann.id },
  });
  if (when.isKilledAfter) await restart("SIGKILL");
  const expectGone = async () => {
    const own = ann.identifiers.filter(({ shared }) => !shared).map(({ type, value }) => `${type}:${value}`);
    for (const ref of [ann.id, ...own]) expect(await server.profile(ref), ref).toBeUndefined();
    expect(await server.events("user_id:bob")).toEqual(bobsEvents);
    expect(await server.profile("anonymous_id:laptop")).toEqual({
      ...bob,
      identifiers: bob.identifiers.map((identifier) => ({ ...identifier, shared: false })),
    });
  };
  await expectGone();
  expect((await server.json("/rejected")).rejected).toMatchObject([{ raw: '{"userId":"bob"}' }]);
  expect((await erase(server, ann.id)).status).toBe(404);

  await server.settled();
  expect(await findStored(cwd, TRACES)).toEqual({});
  expect(await findStored(cwd, ["bobs-sku"])).toHaveProperty("bobs-sku");
  const told = (await feedOf(server)).filter(({ id }) => !toldBefore.has(id));
  expect(told.filter(({ profile }) => profile === ann.id)).toMatchObject([
    { type: "erased" },
    { type: "exited", audience: "buyers" },
  ]);
  expect(told.filter(({ profile }) => profile === bob.id)).toEqual([]);
  expect(await membersOf(server, "buyers")).toEqual([bob.id]);
  expect((await server.json("/status")).deliveries).toEqual({ pending: 0, failed: 0 });
  expect((await server.json("/deliveries")).deliveries).toEqual([]);

  // The browser's clock seems an hour slow, so this one's time is corrected to after the erasure.
  const { timestamp } = events[0];
  const corrected = { timestamp, sentAt: timestamp, context: { library: { name: "analytics.js" } } };
  await server.send(
    ...events,
    page({ userId: ANN.userId, ...corrected }),
    page({ userId: "cy", ...corrected }),
  );
  expect(Date.parse((await server.profile("user_id:cy")).lastSeen)).toBeGreaterThan(Date.parse(ann.lastSeen));
  await expectGone();
  expect(await findStored(cwd, TRACES)).toEqual({});
  expect(["joined", "left", "stuck"].map((name) => receiver.at(name).length)).toEqual([2, 0, 1]);

  // Nothing is left of the merge, the cap or the order's first copy.
  await server.send(
    track({ userId: ANN.userId, anonymousId: ANN.phone }, "Order", { order: `${ANN.order}-0`, total: 7 }),
  );
  expect(await decide(ANN.userId)).toEqual([{ name: "greet", payload: null }]);
  const afresh = await server.profile(`anonymous_id:${ANN.phone}`);
  expect([afresh.eventCount, afresh.traits, afresh.attributes.spend]).toEqual([2, {}, 7]);
  expect(afresh.identifiers.map(({ value }) => value)).toEqual([ANN.userId, ANN.phone]);
  await expect.poll(() => receiver.at("joined"), EVENTUALLY).toHaveLength(3);

  await server.stop();
  const logged = JSON.stringify(logs);
  expect(TRACES.filter((trace) => logged.includes(trace))).toEqual([]);
  expect(logged).not.toContain("Unexpected failure");
});

test("with retention, old events stop counting and leave the store, and traits outlive theirs", async () => {
  const daysAgo = (userId: string, days: number) => ({ userId, timestamp: Date.now() - days * 24 * HOUR_MS });
  const attributes = { skus: { aggregate: "list", of: "properties.sku" } };
  const first = await startServer({ config: { attributes } });
  await first.send(
    identify(daysAgo("ann", 50), { plan: "pro" }),
    track(daysAgo("ann", 40), "Order", { sku: "expired-sku" }),
    track(daysAgo("ann", 10), "Order", { sku: "kept-sku" }),
    identify(daysAgo("lapsed-account", 40), { email: "lapsed@example.com" }),
  );
  await first.settled();
  await first.stop();

  const server = await startServer({ cwd: first.cwd, config: { attributes, retention: "30d" } });
  const expected = { eventCount: 1, traits: { plan: "pro" }, attributes: { skus: ["kept-sku"] } };
  expect(await server.profile("user_id:ann")).toMatchObject(expected);
  expect(await server.profile("user_id:lapsed-account")).toBeUndefined();
  await server.settled();
  // A backup shows the rows that there are, whatever compaction has yet to free.
  const rows = await (await server.post("/api/backup", "", { authorization: `Bearer ${SECRET_KEY}` })).text();
  expect(["kept-sku", "expired-sku", "lapsed"].filter((word) => rows.includes(word))).toEqual(["kept-sku"]);
  expect(await server.profile("user_id:ann")).toMatchObject(expected);
});
