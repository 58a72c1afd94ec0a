import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { segmentMessageOf } from "../../src/protocols/segment-record.ts";
import { ENRICHED_COLUMNS } from "../../src/protocols/snowplow-columns.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { SECRET_KEY, spawnCli, startServer } from "../support/server.ts";

const AUTHORIZATION = { authorization: `Bearer ${SECRET_KEY}` };
const ORDERS = ["--format", "csv", "--event", "Paid", "--id", "user_id=customer", "--time", "date"];
const attributes = {
  spend: { event: "Paid", aggregate: "sum", of: "properties.total" },
  totals: { event: "Paid", aggregate: "list", of: "properties.total", order: "oldest" },
};

async function importingServer(config: object = {}) {
  const server = await startServer({ config: { attributes, ...config } });
  const start = (...args: string[]) =>
    spawnCli(["import", "--url", server.url, ...args], { cwd: server.cwd });
  const write = (name: string, content: string | Buffer) => writeFileSync(join(server.cwd, name), content);
  const load = (content: string | Buffer, ...args: string[]) => {
    write("history", content);
    return start("history", ...args).exited;
  };
  return { ...server, start, write, load };
}

const jsonLines = (messages: object[]) => messages.map((message) => `${JSON.stringify(message)}\n`).join("");
const paid = (userId: string, more = {}) => ({
  ...{ type: "track", event: "Paid", userId, timestamp: "2024-03-15T10:00:00.000Z" },
  ...more,
});
const summary = (stored: number, repeated: number, rejected = 0) => ({
  code: 0,
  stdout: `${stored} stored, ${repeated} repeated, ${rejected} rejected.\n`,
});

test("a CSV keeps leading zeros, identical rows and its order; saved another way, it adds nothing", async () => {
  const server = await importingServer({ timezone: "Asia/Tokyo" });
  const clean = [
    "customer,date,total,zip",
    "007,2024-03-02 09:00,1200.50,01234",
    "007,2024-03-02 09:00,3,01234",
    "007,2024-03-02 09:00,1200.50,01234",
    "7,2024-03-15T09:00:00Z,1,10115",
  ];
  const saved = [
    '\uFEFFOrders, "spring',
    "",
    "ZIP;Customer;DATE;Total;",
    "01234;007;02.03.2024 09:00;1.200,5;",
    ";;;;",
    '"01234"; 007 ;02.03.2024 09:00;3,00;',
    "01234;007;02.03.2024 09:00;1.200,5;",
    "10115;7;15.03.2024 18:00;1",
  ];
  expect(await server.load(gzipSync(saved.join("\r\n")), ...ORDERS)).toMatchObject({
    ...summary(4, 0),
    stderr: "",
  });
  expect(await server.load(clean.join("\n"), ...ORDERS)).toMatchObject(summary(0, 4));

  expect(await server.profile("user_id:007")).toMatchObject({
    attributes: { spend: 2404, totals: [1200.5, 3, 1200.5] },
    firstSeen: "2024-03-02T00:00:00.000Z",
  });
  expect(await server.events("user_id:7")).toMatchObject([
    { time: "2024-03-15T09:00:00.000Z", source: "import", properties: { total: 1, ZIP: "10115" } },
  ]);
  expect((await server.json("/status")).events.stored).toBe(4);
});

test("a file that cannot be read for sure is refused before any file is sent", async () => {
  const server = await importingServer();
  const good = "customer,date\nann,2024-03-15\n";
  const ambiguous = "customer,date\nann,01/02/2024\n";
  server.write("good.csv", good);
  const cases: [string | Buffer, string[], RegExp][] = [
    [ambiguous, ORDERS, /"01\/02\/2024" on line 2 .* --date-order day-first/],
    [Buffer.from(`${good}andré,2024-03-15`, "latin1"), ORDERS, /is not UTF-8/],
    [gzipSync(good).subarray(0, -6), ORDERS, /cut off/],
    [`${good}"bob,2024-03-15\ncy,2024-03-15`, ORDERS, /quotation mark at or after line 3/],
    ["costumer,date\n", ORDERS, /no column "customer". Did you mean "costumer"/],
    [good, [...ORDERS, "--id", "emial=customer"], /no identifier type "emial". Did you mean "email"/],
    [good, [], /not JSON Lines.* --format csv/],
    [good, ["--format", "csv"], /needs --event, --id and --time/],
  ];
  for (const [content, args, message] of cases) {
    server.write("bad.csv", content);
    const outcome = await server.start("good.csv", "bad.csv", ...args).exited;
    expect(outcome).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
  }
  expect(await server.profile("user_id:ann")).toBeUndefined();

  expect(await server.load(ambiguous, ...ORDERS, "--date-order", "day-first")).toMatchObject(summary(1, 0));
  expect((await server.profile("user_id:ann")).firstSeen).toBe("2024-02-01T00:00:00.000Z");
});

test("rejected rows are named by line and cause, and cost no other row", async () => {
  const types = [{ name: "user_id" }, { name: "phone", kind: "contact", from: "traits.phone" }];
  const server = await importingServer({ identity: { types } });
  const rows = [
    "customer,date,note,tel",
    'ann,2024-03-15,"two\nlines",0301',
    "guest,2024-03-15,,",
    "bob,\u001b[2Jsoon,,",
    "cy,2024-03-15,a,b,c",
    ...Array(9).fill(",2024-03-15,,"),
    "di,,new,",
    "Total,,13,",
  ];
  const { stderr, ...outcome } = await server.load(rows.join("\n"), ...ORDERS, "--id", "phone=tel");
  expect(outcome).toEqual(summary(2, 0, 13));
  expect(stderr).toMatch(
    /history, line 4: .* junk value.*\n.*line 5: The date is not a time.*\n.*line 6: .*5 cells/,
  );
  expect(stderr).toMatch(/3 more.*\n +9 {2}The row has no identifier/);
  expect(stderr).toMatch(/dated now. The first is on line 16/);
  expect(stderr).not.toContain("\u001b");
  expect((await server.events("phone:0301"))[0].properties).toEqual({ note: "two\nlines" });

  const huge = paid("ed", { properties: { text: "é".repeat(3 * 2 ** 20) } });
  expect(await server.load(`{"type":\n\n${jsonLines([huge, paid("ed")])}`, "--strict")).toEqual({
    ...{ ...summary(1, 0, 2), code: 2 },
    stderr: expect.stringMatching(/line 1: The record is not JSON.*\n.*line 3: The record is over 5 MB/),
  });
  expect(await server.load(jsonLines([paid("")]))).toMatchObject({ ...summary(0, 0, 1), code: 1 });
});

test("a repeat is known however it first came, and is stored again only for a link", async () => {
  const server = await importingServer({ exclude: 'event == "Ping"' });
  const numbered = (user: string, from: number, until: number) =>
    Array.from({ length: until - from }, (_, index) => paid(user, { messageId: `m${from + index}` }));
  await server.send(...numbered("ann", 0, 200), ...numbered("bob", 0, 3), paid("cy"));
  await server.settled();
  await server.send(...numbered("ann", 200, 205));
  await fetch(`${server.url}/api/profiles/user_id:cy`, { method: "DELETE", headers: AUTHORIZATION });

  // Ann and Bob are met in the first request, and their repeats come in later ones.
  const file = jsonLines([
    ...[paid("ann", { messageId: "new" }), paid("bob", { messageId: "new" }), paid("cy")],
    ...numbered("di", 0, 2600),
    ...[...numbered("ann", 0, 206), ...numbered("di", 5, 6)],
    paid("bob", { messageId: "m1", anonymousId: "laptop" }),
    paid("bob", { messageId: "m1", event: "Refunded" }),
    paid("bob", { event: "Ping" }),
  ]);
  expect((await server.load(file)).stdout).toBe(
    "2,604 stored, 207 repeated, 0 rejected, 1 excluded, 1 erased.\n",
  );
  expect((await server.profile("anonymous_id:laptop")).eventCount).toBe(5);
  expect((await server.profile("user_id:ann")).eventCount).toBe(207);
  expect(await server.profile("user_id:cy")).toBeUndefined();

  const { stored } = (await server.json("/status")).events;
  expect((await server.load(file)).stdout).toMatch(/^0 stored, 2,811 repeated/);
  expect((await server.json("/status")).events.stored).toBe(stored);
});

test("an import that was killed is finished by running it again", async () => {
  const server = await importingServer();
  const rows = 15_000;
  // Every row has many identical ones, in every request.
  server.write("history", jsonLines(Array.from({ length: rows }, (_, row) => paid(`u${row % 3}`))));
  const { child, exited } = server.start("history");
  const stored = async () => (await server.json("/status")).events.stored;
  await expect.poll(stored, { ...EVENTUALLY, interval: 1 }).toBeGreaterThan(0);
  child.kill("SIGKILL");
  await exited;
  await server.settled();

  const { stdout } = await server.start("history").exited;
  const [added, repeated] = stdout.replaceAll(",", "").match(/\d+/g).map(Number);
  expect(repeated).toBeGreaterThan(0);
  expect(added + repeated).toBe(rows);
  for (const user of ["u0", "u1", "u2"])
    expect((await server.profile(`user_id:${user}`)).eventCount).toBe(rows / 3);
});

test("exported events and Snowplow's TSV import, from a pipe too", async () => {
  const server = await importingServer();
  const event = {
    ...{ id: "e1", type: "track" as const, event: "Paid", source: "shop", time: Date.UTC(2024, 2, 15) },
    ...{ receivedAt: Date.UTC(2024, 2, 16), ids: { user_id: "ann", network_id: "n1" } },
    ...{ properties: { total: 5 }, traits: {}, context: {} },
  };
  const { child, exited } = server.start("-");
  child.stdin.end(jsonLines([{ ...segmentMessageOf(event), profileId: "anything" }]));
  expect(await exited).toMatchObject(summary(1, 0));

  const view = {
    event: "page_view",
    network_userid: "n1",
    user_id: "ann",
    collector_tstamp: "2024-03-17 09:12:00",
  };
  const line = `${ENRICHED_COLUMNS.map((column) => view[column] ?? "").join("\t")}\r\n`;
  expect(await server.load(`${line}${line}short\n`, "--format", "snowplow")).toMatchObject(summary(2, 0, 1));
  expect(await server.events("network_id:n1")).toMatchObject([
    ...Array(2).fill({ type: "page", time: "2024-03-17T09:12:00.000Z" }),
    { id: "e1", source: "shop", time: "2024-03-15T00:00:00.000Z", receivedAt: "2024-03-16T00:00:00.000Z" },
  ]);
});

test("an import mails nobody, even of today's events", async () => {
  const receiver = await startReceiver();
  const server = await importingServer({
    audiences: { buyers: "spend > 0" },
    actions: {
      thank: { on: { event: "Paid" }, webhook: receiver.webhook("thank") },
      welcome: { on: { entered: "buyers" }, webhook: receiver.webhook("welcome") },
    },
  });
  await server.settled();
  const today = { timestamp: new Date().toISOString(), properties: { total: 5 } };
  expect(await server.load(jsonLines([paid("ann", today)]))).toMatchObject(summary(1, 0));
  await server.settled();
  await server.send(paid("bob", today));
  await server.settled();

  const { id } = await server.profile("user_id:bob");
  for (const name of ["thank", "welcome"])
    await expect
      .poll(() => receiver.at(name).map(({ message }) => message.data.profile.id), EVENTUALLY)
      .toEqual([id]);
  expect((await server.json("/audiences")).audiences).toMatchObject([{ name: "buyers", size: 2 }]);
});
