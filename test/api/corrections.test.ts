import { expect, test } from "vitest";
import { identify, login, page, track } from "../support/messages.ts";
import { ask, correct, erase, feedOf, membersOf } from "../support/operator.ts";
import { startServer } from "../support/server.ts";

const config = {
  attributes: {
    spend: { event: "Order", aggregate: "sum", of: "properties.total", once_per: "properties.order" },
  },
  audiences: { big: 'spend >= 100 && (traits.plan == "pro" || spend > 1000)' },
};
const times = (count: number) => Array.from({ length: count }, (_, index) => index);

test("explain gives each link with its event, each ignored one with its rule, and each audience's terms", async () => {
  const server = await startServer({ config });
  const explain = (ref: string) => server.json(`/profiles/${ref}/explain`);
  const timestamp = "2024-05-06T07:08:09.000Z";
  await server.send(
    identify({ userId: "ann", anonymousId: "phone", messageId: "login", timestamp }, { plan: "free" }),
    page({ anonymousId: "phone", messageId: "open", context: { device: { id: "handset" } } }),
    track({ userId: "ann", anonymousId: "borrowed", messageId: "order" }, "Order", { total: 120 }),
    page({ userId: "ann", anonymousId: "kiosk", messageId: "visit" }),
    ...times(10).map((index) => login(`visitor${index}`, "kiosk")),
    // Eleven people's cookies, held together by one device id.
    ...times(11).flatMap((index) => [
      login(`driver${index}`, `seat${index}`),
      page({ anonymousId: `seat${index}`, messageId: `ride${index}`, context: { device: { id: "taxi" } } }),
    ]),
  );
  await correct(server, "POST", "/unlinks", "anonymous_id:borrowed", "user_id:ann");

  const ann = await explain("user_id:ann");
  expect(ann.id).toBe((await server.profile("user_id:ann")).id);
  expect(ann.links).toEqual([
    {
      ...{ identifiers: ["user_id:ann", "anonymous_id:phone"], by: "event" },
      event: { id: "login", type: "identify", event: "identify", time: timestamp },
    },
    {
      ...{ identifiers: ["anonymous_id:phone", "device_id:handset"], by: "event" },
      event: expect.objectContaining({ id: "open" }),
    },
  ]);
  expect(ann.ignored).toMatchObject([
    { identifiers: ["user_id:ann", "anonymous_id:borrowed"], rule: "unlink", event: { id: "order" } },
    {
      ...{ identifiers: ["user_id:ann", "anonymous_id:kiosk"], rule: "crowd", event: { id: "visit" } },
      reason: "anonymous_id:kiosk is linked to more than 10 identifiers of the type user_id.",
    },
  ]);
  expect(ann.audiences).toEqual([
    {
      ...{ name: "big", member: false, condition: config.audiences.big },
      terms: [
        { expression: "spend >= 100", value: true, values: { spend: 120 } },
        { expression: 'traits.plan == "pro"', value: false, values: { "traits.plan": "free" } },
        { expression: "spend > 1000", value: false, values: { spend: 120 } },
      ],
    },
  ]);
  expect(await explain(ann.id)).toEqual(ann);

  expect(await explain("user_id:driver3")).toMatchObject({
    links: [{ identifiers: ["user_id:driver3", "anonymous_id:seat3"] }],
    ignored: [
      { identifiers: ["anonymous_id:seat3", "device_id:taxi"], rule: "tangle", event: { id: "ride3" } },
    ],
  });
  expect(await server.json("/identity")).toMatchObject({
    crowds: { examples: [{ identifier: "anonymous_id:kiosk", type: "user_id", links: 11 }] },
    tangled: { count: 12 },
  });

  await server.send(page({ anonymousId: "kiosk" }));
  const kiosk = await explain("anonymous_id:kiosk");
  expect([kiosk.links, kiosk.ignored.map(({ rule }) => rule)]).toEqual([[], times(10).map(() => "crowd")]);
  // With one account fewer it is no crowd, so its other links count again.
  await correct(server, "POST", "/unlinks", "anonymous_id:kiosk", "user_id:visitor0");
  expect((await explain("user_id:ann")).links.map(({ event }) => event.id)).toContain("visit");
  expect((await server.json("/identity")).crowds).toEqual({ count: 0, examples: [] });
  expect(await explain("user_id:nobody")).toBeUndefined();
});

test("merges and unlinks take effect on the next read, can be undone, and are recorded", async () => {
  const server = await startServer({ config });
  const read = (...refs: string[]) => Promise.all(refs.map(server.profile));
  const done = { status: 200, body: { success: true } };
  const accounts = ["user_id:old", "user_id:new"];
  const cookie = ["user_id:new", "anonymous_id:tablet"];
  await server.send(
    identify("old", { plan: "pro", email: "old@example.com" }),
    track("old", "Order", { order: 1, total: 60 }),
    track("new", "Order", { order: 1, total: 60 }),
    login("new", "tablet"),
    track({ anonymousId: "tablet" }, "Order", { order: 2, total: 50 }),
    identify("other", { email: "other@example.com" }),
  );
  const apart = await read(...accounts);
  await server.settled();

  expect(await correct(server, "POST", "/merges", ...accounts)).toEqual(done);
  const [merged, same] = await read(...accounts);
  expect(same).toEqual(merged);
  expect(merged).toMatchObject({ eventCount: 5, attributes: { spend: 110 }, audiences: ["big"] });
  expect((await server.json("/profiles/user_id:old/explain")).links).toContainEqual({
    identifiers: ["user_id:new", "user_id:old"],
    by: "merge",
    event: null,
  });
  await server.settled();
  const givenUp = apart.find(({ id }) => id !== merged.id).id;
  expect(await membersOf(server, "big")).toEqual([merged.id]);
  expect(await feedOf(server)).toContainEqual(
    expect.objectContaining({ type: "merged", profile: givenUp, into: merged.id, cause: "identity" }),
  );

  expect(await correct(server, "POST", "/unlinks", ...cookie)).toEqual(done);
  // A later event does not make the link again.
  await server.send(page({ userId: "new", anonymousId: "tablet", messageId: "later" }));
  expect(await read(...cookie)).toMatchObject([
    { eventCount: 5, attributes: { spend: 60 }, audiences: [] },
    { eventCount: 1, attributes: { spend: 50 } },
  ]);
  expect(await correct(server, "DELETE", "/unlinks", ...cookie.toReversed())).toEqual(done);
  expect(await server.profile(cookie[1])).toEqual({ ...merged, eventCount: 6, lastSeen: expect.any(String) });

  expect(await correct(server, "DELETE", "/merges", ...accounts)).toEqual(done);
  expect(await read(...accounts)).toEqual([
    apart[0],
    { ...apart[1], eventCount: 4, lastSeen: expect.any(String) },
  ]);
  await server.settled();
  expect(await membersOf(server, "big")).toEqual([]);
  expect(await feedOf(server)).toContainEqual(expect.objectContaining({ type: "split", profile: merged.id }));

  const pair = (...identifiers: unknown[]) => ({ identifiers });
  const refusals: [string, string, unknown, number, string][] = [
    ["POST", "/merges", "{", 400, "JSON"],
    ["DELETE", "/merges", undefined, 400, ""],
    ["POST", "/merges", pair("user_id:old"), 400, "two"],
    ["POST", "/merges", pair("user_id:old", 7), 400, "not an identifier"],
    ["POST", "/merges", pair("user_id:old", "phone:1"), 400, "not an identifier"],
    ["POST", "/unlinks", pair("user_id:old", "user_id:null"), 400, "not an identifier"],
    ["POST", "/unlinks", pair("email:old@example.com", "email:OLD@example.com"), 400, "the same"],
    ["POST", "/merges", pair("user_id:old", "user_id:nobody"), 404, "user_id:nobody"],
    ["POST", "/unlinks", pair("user_id:nobody", "user_id:old"), 404, "user_id:nobody"],
    ["DELETE", "/merges", pair(...accounts), 404, "no merge"],
    ["DELETE", "/unlinks", pair(...cookie), 404, "no unlink"],
    ["POST", "/merges", pair("user_id:old", "anonymous_id:tablet"), 409, "is a device"],
    ["POST", "/merges", pair("user_id:old", "email:other@example.com"), 409, "another account"],
  ];
  for (const [method, path, body, status, detail] of refusals) {
    expect(await ask(server, method, path, body), JSON.stringify([method, path, body])).toMatchObject({
      status,
      body: { status, detail: expect.stringContaining(detail) },
    });
  }

  await erase(server, "user_id:old");
  const first = await server.json("/audit?limit=3");
  const rest = await server.json(`/audit?cursor=${first.next}`);
  expect([first.audit.length, rest.next]).toEqual([3, null]);
  expect([...first.audit, ...rest.audit]).toMatchObject([
    { action: "erase", keys: [apart[0].id], identifiers: [null] },
    { action: "undo merge", keys: apart.map(({ id }) => id), identifiers: [null, "user_id:new"] },
    { action: "undo unlink", identifiers: cookie.toReversed() },
    { action: "unlink", identifiers: cookie },
    { action: "merge", identifiers: [null, "user_id:new"], time: expect.stringMatching(/^\d{4}-.*Z$/) },
  ]);
});
