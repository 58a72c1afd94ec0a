import { expect, test } from "vitest";
import { identify, page, track } from "../support/messages.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";

const READ_KEY = "a-read-only-key-for-reports";
const PROFILES = "/v1/spaces/spa_1/collections/users/profiles";

const minute = (number: number) => new Date(Date.UTC(2026, 0, 1, 0, number)).toISOString();

async function start(config = {}) {
  const server = await startServer({ config });
  const call = (path: string, key = SECRET_KEY) =>
    fetch(server.url + (path.startsWith("/") ? path : `${PROFILES}/${path}`), {
      headers: { authorization: `Basic ${btoa(`${key}:`)}` },
    });
  const get = async (path: string) => {
    const response = await call(path);
    expect(response.status, path).toBe(200);
    return response.json();
  };
  /** Follows the cursor, as a program written for Segment does. */
  const pages = async (path: string) => {
    const bodies = [await get(path)];
    for (let { cursor } = bodies[0]; cursor.has_more; { cursor } = bodies.at(-1))
      bodies.push(await get(`${cursor.url}?${path.split("?")[1] ?? ""}&next=${cursor.next}`));
    expect(bodies.at(-1).cursor.next).toBe("");
    return bodies;
  };
  return { server, call, get, pages };
}

test("traits, external ids and metadata", async () => {
  const { server, get, pages } = await start({
    attributes: {
      orders: { event: "Order", aggregate: "count" },
      last_refund: { event: "Refund", aggregate: "last", of: "time" },
    },
    audiences: { buyers: "orders > 0", vip: "orders > 9" },
  });
  const letters = Object.fromEntries([..."abcdefghij"].map((letter, index) => [letter, index]));
  const email = "ann+shop@example.com";
  const at = (number: number) => ({ messageId: `m${number}`, timestamp: minute(number) });
  await server.send(
    page({ anonymousId: "a/1", context: { device: { id: "iphone" } }, ...at(1) }),
    identify({ userId: "ann", anonymousId: "a/1", ...at(2) }, { ...letters, email, vip: true }),
    identify({ userId: "ann", ...at(3) }, { b: "new" }),
    track({ userId: "ann", ...at(4) }, "Order"),
  );
  const { id } = await server.profile("user_id:ann");
  const [{ source }] = await server.events("user_id:ann");

  const [first, second] = await pages(`email:${encodeURIComponent(email)}/traits`);
  expect(Object.keys(first.traits)).toHaveLength(10);
  expect(first.cursor).toMatchObject({ url: `${PROFILES}/${id}/traits`, has_more: true, limit: 10 });
  const all = { ...letters, b: "new", email, orders: 1, buyers: true, vip: false };
  expect({ ...first.traits, ...second.traits }).toEqual(all);
  const traits = async (query: string) => (await get(`user_id:ann/traits?${query}`)).traits;
  expect(await traits("limit=200")).toEqual(all);
  expect(await traits("class=audience")).toEqual({ buyers: true, vip: false });
  expect(await traits("class=computed_trait")).toEqual({ orders: 1 });
  expect(await traits("include=a,b,orders,absent&verbose=true")).toEqual({
    a: { value: 0, source_id: source, updated_at: minute(2) },
    b: { value: "new", source_id: source, updated_at: minute(3) },
    orders: { value: 1, source_id: "", updated_at: expect.any(String) },
  });

  const external = (type: string, value: string, number: number) => ({
    ...{ id: value, type, collection: "users", encoding: "none" },
    ...{ source_id: source, created_at: minute(number), first_message_id: `m${number}` },
  });
  expect((await pages("ios.id:iphone/external_ids?limit=3")).map(({ data }) => data)).toEqual([
    [external("user_id", "ann", 2), external("email", email, 2), external("anonymous_id", "a/1", 1)],
    [external("device_id", "iphone", 1)],
  ]);
  expect((await get("anonymous_id:a%2F1/external_ids?include=user_id")).data).toEqual([
    external("user_id", "ann", 2),
  ]);

  expect(await get(`${id}/metadata`)).toEqual({
    metadata: {
      ...{ created_at: minute(1), updated_at: minute(4), expires_at: null },
      ...{ first_message_id: "m1", first_source_id: source, last_message_id: "m4", last_source_id: source },
    },
  });
});

test("events page both ways, by name and by time, over devices, rollups and tails", async () => {
  const { server, get, pages } = await start();
  const numbers = Array.from({ length: 1250 }, (_, number) => number);
  const nameOf = (number: number) => (number % 1200 === 3 ? "Rare" : number % 2 ? "Odd" : "Even");
  const message = (number: number) => {
    const ids = { anonymousId: "phone", userId: number % 3 ? "ann" : undefined };
    return track({ ...ids, messageId: `m${number}`, timestamp: minute(number) }, nameOf(number), { number });
  };
  await server.send(...numbers.filter((number) => number % 50).map(message));
  await server.settled();
  await server.send(...numbers.filter((number) => number % 50 === 0).map(message), message(1));

  const paged = async (query: string) =>
    (await pages(`user_id:ann/events?${query}`)).map(({ data }) =>
      data.map((each) => each.properties.number),
    );
  expect((await paged("")).flat()).toEqual(numbers.toReversed());
  expect((await paged("sort=asc")).flat()).toEqual(numbers);
  expect(await paged("include=Rare")).toEqual([[1203, 3]]);
  expect(await paged("include=Rare,Absent&sort=asc&limit=2")).toEqual([[3, 1203]]);
  expect(await paged("include=Absent")).toEqual([[]]);
  const range = `start=${minute(98)}&end=2026-01-01T02:44:00+01:00`;
  expect(await paged(`${range}&limit=3`)).toEqual([
    [103, 102, 101],
    [100, 99, 98],
  ]);
  expect(await paged(`${range}&exclude=Odd&sort=asc&limit=2`)).toEqual([[98, 100], [102]]);

  expect((await get("user_id:ann/events?limit=1")).data).toEqual([
    {
      ...{ message_id: "m1249", type: "track", event: "Odd", timestamp: minute(1249) },
      ...{ properties: { number: 1249 }, context: {}, source_id: expect.any(String) },
      external_ids: [
        { id: "ann", type: "user_id", collection: "users", encoding: "none" },
        { id: "phone", type: "anonymous_id", collection: "users", encoding: "none" },
      ],
      related: { users: (await server.profile("user_id:ann")).id },
    },
  ]);
});

test("it takes the secret key or a read-only one, and fails in Segment's shape", async () => {
  const { server, call } = await start({ read_keys: { reports: READ_KEY }, retention: "10d" });
  await server.send(page("ann"));
  const allowed = await call("user_id:ann/metadata", READ_KEY);
  expect(Date.parse((await allowed.json()).metadata.expires_at)).toBeGreaterThan(Date.now());
  expect(allowed.headers.get("request-id")).toMatch(/^[\da-f-]{36}$/);
  expect(allowed.headers.get("access-control-allow-origin")).toBeNull();

  const invalid = "invalid_request_error";
  for (const [path, status, code, message, key] of [
    ["user_id:ann/traits", 401, "authentication_error", "Basic", "wrong"],
    ["user_id:nobody/traits", 401, "authentication_error", "Basic", ""],
    ["user_id:nobody/traits", 404, "not_found", "No profile"],
    ["userid:ann/events", 404, "not_found", 'Did you mean "user_id"'],
    ["user_id:ann/links", 404, "not_found", "traits, external_ids"],
    ["/v1/spaces/spa_1/collections/accounts/profiles/group_id:1/traits", 404, "not_found", '"users"'],
    ["user_id:ann/traits?limit=201", 400, invalid, "1 to 200"],
    ["user_id:ann/events?limit=0", 400, invalid, "1 to 100"],
    ["user_id:ann/events?next=abc", 400, invalid, "earlier page"],
    ["user_id:ann/events?sort=up", 400, invalid, "sort cannot be"],
    ["user_id:ann/events?start=yesterday", 400, invalid, "not a time"],
    ["user_id:ann/traits?class=a&class=b", 400, invalid, "more than once"],
  ] as [string, number, string, string, string?][]) {
    const response = await call(path, key);
    expect([response.status, response.headers.get("content-type"), await response.json()], path).toEqual([
      status,
      "application/json; charset=utf-8",
      { error: { code, message: expect.stringContaining(message) } },
    ]);
  }
});
