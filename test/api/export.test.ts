import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DuckDBInstance } from "@duckdb/node-api";
import { parse } from "csv-parse/sync";
import { expect, onTestFinished, test } from "vitest";
import { segmentRecord } from "../../src/protocols/segment-record.ts";
import { identify, login, page, track } from "../support/messages.ts";
import { runCli, SECRET_KEY, spawnCli, startServer, tempFolder } from "../support/server.ts";

type EventOffset = { url: string; cwd: string };

const DAY = 86_400_000;
const daysAgo = (days: number) => new Date(Date.now() - days * DAY).toISOString();
const byId = (a, b) => a.id.localeCompare(b.id);

const run = ({ url, cwd }: EventOffset, ...words: string[]) =>
  runCli(["export", ...words, "--url", url], { cwd });

async function text(place: EventOffset, ...words: string[]) {
  const { code, stdout, stderr } = await run(place, ...words);
  expect(code, stderr).toBe(0);
  return stdout;
}

const records = async (place: EventOffset, ...words: string[]) =>
  (await text(place, ...words))
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function query(sql: string) {
  const offline = { autoinstall_known_extensions: "false", autoload_known_extensions: "false" };
  const database = await DuckDBInstance.create(":memory:", offline);
  onTestFinished(() => database.closeSync());
  return (await (await database.connect()).runAndReadAll(sql)).getRowObjectsJS();
}

test("events come once each, with their profile, in its order, and read back as they were", async () => {
  const server = await startServer({ config: { retention: "30d" } });
  const timestamp = daysAgo(1);
  const step = (messageId: string) => track({ userId: "ann", messageId, timestamp }, "Step");
  await server.send(page({ anonymousId: "phone", messageId: "early" }, { text: "a\u2028b\n\ud800" }));
  await server.send(step("z"), step("y"), step("x"), login("ann", "phone"));
  await server.send(step("zz"), step("y"), track({ userId: "ann", timestamp: daysAgo(40) }, "Expired"));
  await server.send(page("bob"), page("erased"));
  await fetch(`${server.url}/api/profiles/user_id:erased`, {
    method: "DELETE",
    headers: { authorization: `Bearer ${SECRET_KEY}` },
  });

  const exported = await records(server, "events");
  const [ann, bob] = [await server.profile("user_id:ann"), await server.profile("user_id:bob")];
  expect(exported.map(({ profileId }) => profileId).sort()).toEqual(
    [...Array(6).fill(ann.id), bob.id].sort(),
  );
  const steps = exported.filter(({ event }) => event === "Step");
  expect(steps.map(({ messageId }) => messageId)).toEqual(["z", "zz", "y", "x"]);

  const origin = { now: Date.now(), position: 0, contentId: () => "none" };
  const readBack = exported
    .filter(({ profileId }) => profileId === ann.id)
    .map((record) => segmentRecord(record, origin, undefined)[0].read())
    .map(({ event, sentId }) => ({ ...event, id: sentId, importedAt: undefined }));
  const stored = (await server.events("user_id:ann")).map((event) => ({
    ...event,
    time: Date.parse(event.time),
    receivedAt: Date.parse(event.receivedAt),
  }));
  expect(readBack.sort(byId)).toEqual(stored.sort(byId));
});

test("a history too long to sort in memory comes whole and in order, rolled up or not", async () => {
  const server = await startServer();
  const padding = "x".repeat(6000);
  const visit = (number: number) =>
    page({ userId: "bot", messageId: `m${number}`, timestamp: 1e12 + ((number * 37) % 101) }, { padding });
  const visits = (from: number, count: number) => Array.from({ length: count }, (_, n) => visit(from + n));
  await server.send(...visits(0, 500));
  await server.send(...visits(490, 500));
  await server.send(...visits(980, 500));
  await server.settled();
  await server.send(...visits(1470, 30));

  const ids = (await server.events("user_id:bot")).map(({ id }) => id).reverse();
  expect(ids).toHaveLength(1500);
  expect((await records(server, "events")).map(({ messageId }) => messageId)).toEqual(ids);
  await text(server, "events", "--out", "long.parquet");
  const file = join(server.cwd, "long.parquet");
  expect((await query(`SELECT messageId FROM '${file}'`)).map(({ messageId }) => messageId)).toEqual(ids);
  expect(await query(`SELECT num_row_groups FROM parquet_file_metadata('${file}')`)).toEqual([
    { num_row_groups: 2n },
  ]);

  // A reader that has had enough, as `head` has, is no failure.
  const { child, exited } = spawnCli(["export", "events", "--url", server.url], { cwd: server.cwd });
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await exited).toMatchObject({ code: 0, stderr: "" });
});

test("profiles and audiences are what a read gives, each once, with no wait for the background", async () => {
  const server = await startServer({
    config: {
      attributes: { orders: { event: "Order", aggregate: "count" } },
      audiences: { buyers: "orders > 0", nobody: "orders > 99" },
      read_keys: { reports: "a-read-only-key-for-reports" },
    },
  });
  const users = Array.from({ length: 150 }, (_, number) => `u${number}`);
  const devices = Array.from({ length: 20 }, (_, number) => `d${number}`);
  await server.send(
    ...users.map((user) => login(user, `phone-${user}`)),
    ...devices.flatMap((anonymousId) => [page({ anonymousId }), login("u0", anonymousId)]),
    ...[login("u1", "laptop"), login("u2", "laptop"), page({ anonymousId: "laptop" })],
    ...[track({ anonymousId: "phone-u3" }, "Order"), track("u4", "Order")],
  );

  const buyers = await records(server, "profiles", "--audience", "buyers");
  const refs = [...users.map((user) => `user_id:${user}`), "anonymous_id:laptop"];
  const profiles = await Promise.all(refs.map(server.profile));
  expect(buyers.sort(byId)).toEqual([profiles[3], profiles[4]].sort(byId));
  const events = await records(server, "events");
  expect(events.filter(({ profileId }) => profileId === profiles[0].id)).toHaveLength(41);
  expect((await records(server, "profiles")).sort(byId)).toEqual(profiles.sort(byId));

  await text(server, "profiles", "--audience", "nobody", "--out", "none.parquet");
  expect(await query(`SELECT id, orders FROM '${join(server.cwd, "none.parquet")}'`)).toEqual([]);

  const failures = await Promise.all([
    run(server, "profiles", "--audience", "buyer"),
    run(server, "events", "--audience", "buyers"),
    run(server, "events", "--out", "missing/events.jsonl"),
    run(server, "events", "--out", "events.csv.zip"),
    runCli(["export", "events", "--url", server.url], {
      cwd: server.cwd,
      env: { BACKSTITCH_SECRET_KEY: "a-read-only-key-for-reports" },
    }),
  ]);
  expect(failures.map(({ code, stdout, stderr }) => [code, stdout, stderr])).toEqual(
    [
      /Did you mean "buyers"/,
      /"export profiles"/,
      /^Cannot write missing\/events.jsonl/,
      /cannot be a .zip file/,
      /lacks the right "export"/,
    ].map((message) => [1, "", expect.stringMatching(message)]),
  );
});

test("CSV cells cannot run as formulas, and Parquet has proper types", async () => {
  const order = { event: "Order" };
  const server = await startServer({
    config: {
      attributes: {
        id: { ...order, aggregate: "count" },
        balance: { ...order, aggregate: "sum", of: "properties.total" },
        last_order: { ...order, aggregate: "last", of: "time" },
        note: { ...order, aggregate: "last", of: "properties.note" },
        owes: { value: "balance < 0" },
        tier: { value: 'owes ? "held" : null' },
        times: { ...order, aggregate: "list", of: "time" },
        notes: { ...order, aggregate: "top", of: "properties.note" },
        cart: { ...order, aggregate: "tally", by: "string(properties.sku)", of: "properties.quantity" },
      },
      audiences: { debtors: "owes" },
    },
  });
  const timestamp = "2026-01-02T03:04:05.678Z";
  const names = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "-5", 'a,"b"\nc', "é;x"];
  const properties = { total: -12.5, note: "=HYPERLINK(1)", sku: "hat", quantity: 2 };
  await server.send(
    track({ userId: "ann", timestamp }, "Order", properties),
    identify("ann", JSON.parse('{"__proto__": 1, "odd": "\\ud800 \\\\ud800"}')),
    ...names.map((name) => track("bob", name)),
  );

  await text(server, "events", "--out", "events.csv.gz");
  const events = parse(gunzipSync(readFileSync(join(server.cwd, "events.csv.gz"))), { columns: true });
  expect(events.filter(({ userId }) => userId === "bob").map(({ event }) => event)).toEqual(
    names.map((name, index) => (index < 6 ? `'${name.replace("\t", "\t'")}` : name)),
  );
  const profiles = parse(await text(server, "profiles", "--format", "csv"), { columns: true });
  expect(profiles.find(({ owes }) => owes === "true")).toMatchObject({
    ...{ "attributes.id": "1", balance: "-12.5", note: "'=HYPERLINK(1)" },
    ...{ last_order: timestamp, audiences: '["debtors"]' },
  });

  await text(server, "profiles", "--out", "profiles.parquet");
  await text(server, "events", "--out", "events.parquet");
  const [profileFile, eventFile] = ["profiles", "events"].map((name) => join(server.cwd, `${name}.parquet`));
  expect(statSync(profileFile).mode & 0o777).toBe(0o600);
  const typesIn = async (file: string) =>
    Object.fromEntries(
      (await query(`DESCRIBE FROM '${file}'`)).map((row) => [row.column_name, row.column_type]),
    );
  const time = "TIMESTAMP WITH TIME ZONE";
  expect(await typesIn(profileFile)).toEqual({
    consent: "JSON",
    ...{ id: "VARCHAR", traits: "JSON", audiences: "VARCHAR[]", eventCount: "BIGINT" },
    identifiers: 'STRUCT("type" VARCHAR, "value" VARCHAR, shared BOOLEAN)[]',
    ...{ firstSeen: time, lastSeen: time, last_order: time, times: `${time}[]` },
    ...{ "attributes.id": "BIGINT", balance: "DOUBLE", note: "JSON", owes: "BOOLEAN", tier: "VARCHAR" },
    ...{ notes: "JSON[]", cart: 'STRUCT("key" VARCHAR, total DOUBLE)[]' },
  });
  expect(await typesIn(eventFile)).toMatchObject({
    timestamp: time,
    profileId: "VARCHAR",
    properties: "JSON",
  });
  expect(await query(`SELECT *, traits->>'odd' AS odd FROM '${profileFile}' ORDER BY balance`)).toMatchObject(
    [
      {
        identifiers: [{ type: "user_id", value: "ann", shared: false }],
        ...{
          traits: expect.stringContaining('"__proto__":1'),
          odd: "\ufffd \\ud800",
          audiences: ["debtors"],
        },
        ...{ "attributes.id": 1n, balance: -12.5, last_order: new Date(timestamp), owes: true, tier: "held" },
        ...{ times: [new Date(timestamp)], notes: ['"=HYPERLINK(1)"'], cart: [{ key: "hat", total: 2 }] },
      },
      { audiences: [], eventCount: 9n, last_order: null, note: null, owes: false, tier: null, cart: [] },
    ],
  );
  expect(await query(`SELECT properties->>'sku' AS sku FROM '${eventFile}' WHERE event = 'Order'`)).toEqual([
    { sku: "hat" },
  ]);
});

test.each([
  ["breaks", "jsonl", (response) => response.destroy()],
  ["ends early, as through a proxy", "parquet", (response) => response.end()],
  ["lacks a line", "csv", (response) => response.end('{"rows":3}\n')],
])("an answer that %s fails the command and leaves the earlier file", async (_, format, cut) => {
  const server = createServer((_request, response) => {
    response.write('{"backstitchExport":1,"attributes":[]}\n{"messageId":"a"}\n{"messageId":"b"}\n', () =>
      cut(response),
    );
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const place = { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, cwd: tempFolder() };
  writeFileSync(join(place.cwd, "out"), "earlier");

  const { code, stderr } = await run(place, "events", "--format", format, "--out", "out");
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^The export was cut off[^\n]*\n$/)]);
  expect(readdirSync(place.cwd)).toEqual(["out"]);
  expect(readFileSync(join(place.cwd, "out"), "utf8")).toBe("earlier");
});

test("Parquet is refused to a terminal", async () => {
  const env = { NODE_OPTIONS: "--import=data:text/javascript,process.stdout.isTTY=true" };
  const words = ["export", "events", "--format", "parquet", "--url", "http://127.0.0.1:0"];
  const { code, stderr } = await runCli(words, { cwd: tempFolder(), env });
  expect([code, stderr]).toEqual([1, expect.stringContaining("not written to a terminal")]);
});
