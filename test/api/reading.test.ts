import { expect, test } from "vitest";
import { SECRET_KEY, startServer } from "../support/server.ts";

const day = (number: number, userId = "42") => ({
  ...{ type: "track", event: "Visit", userId, messageId: `m${number}` },
  timestamp: `2026-01-0${number}T00:00:00Z`,
});

test("everything under /api needs the secret key, and no other origin may read it", async () => {
  const server = await startServer();
  await server.send(day(1));
  for (const path of [
    "/api/profiles/user_id:42",
    "/api/profiles/user_id:42/events",
    "/api/rejected",
    "/api/identity",
    "/api/audiences",
    "/api/changes",
    "/api/deliveries",
    "//api/status",
    "/%61pi/status",
  ]) {
    for (const authorization of ["", "Bearer wrong", SECRET_KEY]) {
      const response = await fetch(server.url + path, { headers: { authorization } });
      expect([response.status, response.headers.get("content-type")], path).toEqual([
        401,
        "application/problem+json; charset=utf-8",
      ]);
    }
    const headers = { authorization: `Bearer ${SECRET_KEY}`, origin: "https://other.example" };
    const response = await fetch(server.url + path, { headers });
    expect([response.status, response.headers.get("access-control-allow-origin")], path).toEqual([200, null]);
  }
});

test("any value can be looked up", async () => {
  const server = await startServer();
  const values = ["a/b?c#d%20+e;f", "urn:x:1", "..", "😀".repeat(256), "<script>"];
  await server.send(...values.map((value) => day(1, value)));
  for (const value of values)
    expect((await server.profile(`user_id:${value}`)).identifiers[0].value).toBe(value);
});

test("at leaves out later events and moves the windows", async () => {
  const server = await startServer({
    config: { attributes: { recent: { aggregate: "count", window: "2d" } } },
  });
  await server.send(...[1, 2, 3, 4].map((number) => day(number)));
  expect(await server.json("/profiles/user_id:42?at=2026-01-03T09:00:00+09:00")).toMatchObject({
    attributes: { recent: 2 },
    eventCount: 3,
    lastSeen: "2026-01-03T00:00:00.000Z",
  });
  expect(await server.json("/profiles/user_id:42?at=2025-12-31")).toBeUndefined();
});

test("events come newest first, and a page is not shifted by new ones", async () => {
  const server = await startServer();
  await server.send(...[2, 4, 1, 3].map((number) => day(number)));
  const first = await server.json("/profiles/user_id:42/events?limit=2");
  await server.send(day(5));
  const second = await server.json(`/profiles/user_id:42/events?limit=2&cursor=${first.next}`);
  expect([...first.events, ...second.events].map(({ id }) => id)).toEqual(["m4", "m3", "m2", "m1"]);
  expect(second.next).toBeNull();
});

test("a bad request says what is wrong", async () => {
  const server = await startServer();
  const cases = [
    ["/profiles/user_id:42", 404, 'No profile has "user_id:42".'],
    ["/profiles/userid:42/events", 404, 'Did you mean "user_id"?'],
    ["/profiles/42", 404, "type:value"],
    ["/profiles/user_id:42?at=soon", 400, "at is not a time"],
    ["/profiles/user_id:42?at=99999999999999999999", 400, "at is not a time"],
    ["/profiles/%E0%A4%A", 400, "not a valid url"],
    ["/rejected?limit=1001", 400, "from 1 to 1000"],
    ["/rejected?limt=5", 400, 'Did you mean "limit"?'],
    ["/rejected?cursor=abc", 400, "cursor is not"],
    ["/segments", 404, "/openapi.json"],
  ];
  for (const [path, status, detail] of cases) {
    expect(await (await server.api(path)).json(), path).toMatchObject({
      status,
      detail: expect.stringContaining(detail),
    });
  }
});
