import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parse } from "csv-parse/sync";
import { expect, onTestFinished, test } from "vitest";
import { Backstitch } from "../../src/client/client.ts";
import { identify, login, page, track } from "../support/messages.ts";
import { runCli, SECRET_KEY, startServer } from "../support/server.ts";

const KEYS = { asker: "a-key-that-can-only-query", exporter: "a-key-that-can-only-export" };
const CONFIG = {
  timezone: "Europe/Berlin",
  keys: { asker: { key: KEYS.asker, can: ["query"] }, exporter: { key: KEYS.exporter, can: ["export"] } },
  attributes: {
    spend: { event: "Order", aggregate: "sum", of: "properties.total" },
    orders: { event: "Order", aggregate: "count" },
  },
  audiences: { vip: "spend >= 500", buyer: "orders > 0" },
};
const order = (userId, timestamp, total) => track({ userId, timestamp }, "Order", { total });
const recordsIn = (lines: string) =>
  lines
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

async function start(config: object = CONFIG) {
  const server = await startServer({ config });
  const run = (...words: string[]) => runCli([...words, "--url", server.url], { cwd: server.cwd });
  return {
    ...server,
    log: server.output,
    run,
    write: (name: string, content: string) => writeFileSync(join(server.cwd, name), content),
    call: (path: string, body?: object, key = SECRET_KEY, headers = {}) =>
      server.post(`/api${path}`, body, { authorization: `Bearer ${key}`, ...headers }),
    async output(...words: string[]) {
      const { code, stdout, stderr } = await run(...words);
      expect(code, stderr).toBe(0);
      return stdout;
    },
  };
}

async function startShop() {
  const server = await start();
  const person = (userId, traits) => identify({ userId, timestamp: "2024-01-01" }, traits);
  await server.send(
    person("ann", { country: "Germany", email: "ann@example.com", name: "=1+1\u001b[2J" }),
    person("bob", { country: "Germany", email: "bob@example.com" }),
    person("cy", { country: "France" }),
    ...[order("ann", "2024-02-01", 400), order("ann", "2024-03-01T12:00Z", 200)],
    ...[order("bob", "2024-02-01", 900), order("cy", "2024-02-01", 50)],
  );
  return server;
}

test("a query over HTTP counts, sorts, streams its progress, and says what is wrong with it", async () => {
  const server = await startShop();
  const ask = async (body) => (await server.call("/query", body, KEYS.asker)).json();
  const top = { where: 'traits.country == "Germany"', select: { spend: "spend" }, sort: "-spend", limit: 1 };
  const answer = { count: 2, rows: [{ id: (await server.profile("user_id:bob")).id, spend: 900 }] };
  expect(await ask(top)).toEqual(answer);
  expect(await new Backstitch({ url: server.url, secretKey: KEYS.asker }).query(top)).toEqual(answer);
  expect(await ask({ audience: "vip", at: "2024-02-15", limit: 0 })).toEqual({ count: 1, rows: [] });
  for (const [sort, first] of [
    ["email", "ann"],
    ["-email", "bob"],
  ]) {
    const { rows } = await ask({ select: { email: "traits.email" }, sort });
    expect([rows[0].email, rows[2].email]).toEqual([`${first}@example.com`, null]);
  }
  expect((await ask({ select: { spend: "spend" }, percentiles: [0, 50, 100] })).percentiles).toEqual({
    spend: { 0: 50, 50: 600, 100: 900 },
  });
  await server.call("/consent", {
    identifier: "email:ann@example.com",
    purpose: "newsLetter",
    granted: true,
  });
  expect((await ask({ where: "consent.newsLetter == true" })).count).toBe(1);

  const stream = await (await server.call("/query", top, KEYS.asker, { accept: "text/event-stream" })).text();
  expect(stream).toMatch(/^event: columns\ndata: \[{"name":"spend","type":"number"}\]\n\nevent: progress\n/);
  expect(stream.endsWith(`event: answer\ndata: ${JSON.stringify(answer)}\n\n`)).toBe(true);

  const list = JSON.stringify(Array.from({ length: 200 }, (_, index) => index));
  const costly = `${list}.all(a, ${list}.all(b, ${list}.all(c, true)))`;
  for (const [body, detail] of [
    [{ where: "spnd > 1" }, 'In where: unknown name "spnd". Did you mean "spend"?'],
    [{ select: { total: "spend +" } }, 'In the column "total": cannot read'],
    [{ select: { id: "spend" } }, 'Every row has the column "id"'],
    [{ sort: "-spend" }, 'To sort by "spend", select it'],
    [{ limit: 10_001 }, "from 0 to 10,000"],
    [{ at: "soon" }, "at is not a time"],
    [{ audience: "vips" }, 'Did you mean "vip"?'],
    [{ definitions: "attributes:\n  n: { aggregate: cont }" }, "definitions:2: attributes.n.aggregate"],
    [{ definitions: "timezone: UTC" }, "only attributes and audiences"],
    [{ definitions: 'audiences: { a: "$' + '{HOME}" }' }, "cannot be used here"],
    [{ where: costly }, "too costly"],
  ])
    expect(await ask(body)).toMatchObject({ status: 400, detail: expect.stringContaining(detail) });
  for (const command of [["query"], ["export", "profiles"]])
    expect(await server.run(...command, "--where", costly)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("too costly"),
    });

  expect((await server.call("/query", {}, KEYS.exporter)).status).toBe(403);
  for (const key of Object.values(KEYS))
    for (const path of ["/export/query", "/export/rows"])
      expect((await server.call(path, {}, key)).status).toBe(403);
});

test("the commands give chosen columns, and a stranger's text stays text", async () => {
  const server = await startShop();
  const { id } = await server.profile("user_id:ann");
  server.write("draft.yaml", "attributes:\n  largest: { aggregate: max, of: properties.total }\n");
  const question = [
    "--define",
    "draft.yaml",
    "--where",
    "largest == 400",
    "--select",
    "name=traits.name",
    "--select",
    "largest",
  ];
  const csv = `id,name,largest\n${id},'=1+1\u001b[2J,400\n`;
  const [table, queried, exported, whole, members] = await Promise.all([
    server.output("query", ...question, "--format", "table"),
    server.output("query", ...question, "--sort=-largest", "--format", "csv"),
    server.output("export", "profiles", ...question, "--format", "csv"),
    server.output("export", "profiles", ...question.slice(0, 4)),
    server.output(
      "export",
      "profiles",
      "--audience",
      "vip",
      "--at",
      "2024-02-15",
      "--select",
      "spend >= 900",
    ),
  ]);
  expect(table).toBe(
    `${"id".padEnd(36)}  name           largest\n${id}  =1+1\\u001b[2J      400\n\n1 profile matches.\n`,
  );
  expect([queried, exported]).toEqual([csv, csv]);
  expect(recordsIn(whole)).toMatchObject([
    { id, attributes: { spend: 600, largest: 400 }, audiences: ["vip", "buyer"] },
  ]);
  expect(recordsIn(members)).toEqual([{ id: expect.any(String), "spend >= 900": true }]);
  const download = await server.call("/export/query?format=csv", {
    where: "spend == 600",
    select: { name: "traits.name", largest: "400" },
  });
  expect([download.headers.get("content-type"), await download.text()]).toEqual([
    "text/csv; charset=utf-8",
    csv,
  ]);
});

test("a CSV download that is too costly breaks off, and is not logged as the server's fault", async () => {
  const server = await startShop();
  const where = `size([1]${".map(a, [a, a])".repeat(26)}) > 0`;
  const download = server.call("/export/query?format=csv", { where }).then((response) => response.text());
  await expect(download).rejects.toThrow();
  expect((await server.call("/query", { where })).status).toBe(400);
  expect(server.log.stderr).not.toMatch(/costly/i);
});

test("only a few scans run at once, and one whose caller has left makes room", async () => {
  const server = await startShop();
  await server.send(identify("ann", { text: "x".repeat(100_000) }));
  // Nobody reads these answers, and they are too large for the sockets' buffers.
  const rows = Array.from({ length: 300 }, () => ({ identifiers: ["user_id:ann"], at: "2100-01-01" }));
  const stalled = [];
  while (stalled.length < 6)
    stalled.push(await server.call("/export/rows", { select: { text: "traits.text" }, rows }));
  for (const path of ["/query", "/export/query?format=csv", "/export/events"]) {
    const { status, headers } = await server.call(path, {});
    expect([status, headers.get("retry-after")]).toEqual([429, "1"]);
  }
  await Promise.all(stalled.map(({ body }) => body.cancel()));
  await expect.poll(async () => (await server.call("/query", {})).status).toBe(200);
});

test("each row of a file gets the attributes of its own time, in the file's order", async () => {
  const server = await startShop();
  const lines = [
    "Labels",
    "Customer;Date;orders",
    "bob;15.02.2024;1,5",
    "ann;01.03.2024 13:00;0",
    "ann;01.03.2024 12:59;1",
  ];
  server.write(
    "labels.csv",
    [...lines, "ann;31.12.2023;2", "nobody;15.02.2024;", ";15.02.2024;3", "cy;;4", "cy;soon;5"].join("\r\n"),
  );
  const words = ["export", "profiles", "--rows", "labels.csv", "--id", "user_id=customer", "--time", "date"];
  const { stdout, stderr } = await server.run(...words);
  const known = expect.any(String);
  expect(Object.keys(recordsIn(stdout)[0])).toEqual([
    "Customer",
    "Date",
    "orders",
    "profileId",
    "spend",
    "attributes.orders",
  ]);
  expect(recordsIn(stdout).map(Object.values)).toEqual([
    ["bob", "15.02.2024", 1.5, known, 900, 1],
    ["ann", "01.03.2024 13:00", 0, known, 600, 2],
    ["ann", "01.03.2024 12:59", 1, known, 400, 1],
    ["ann", "31.12.2023", 2, null, 0, 0],
    ["nobody", "15.02.2024", null, null, 0, 0],
    [null, "15.02.2024", 3, null, 0, 0],
  ]);
  expect(stderr).toBe(
    'labels.csv, line 9: The row has no time.\nlabels.csv, line 10: The Date is not a time: "soon".\n' +
      "Wrote 6 rows, 3 with no events by their time. 2 left out.\n",
  );
  const refusals = await Promise.all([
    server.run(...words, "--id", "userid=customer"),
    server.run(...words, "--at", "2024-01-01"),
    server.run(...words.slice(0, 6)),
  ]);
  expect(refusals).toMatchObject(
    ['Did you mean "user_id"?', "--at does not go with --rows", "--rows needs --id and --time"].map(
      (cause) => ({
        code: 1,
        stderr: expect.stringContaining(cause),
      }),
    ),
  );
});

test("a person's export has their events, consent and firings, and names nobody else", async () => {
  const greet = { on: { event: "Visit" }, payload: { paths: { value: "paths" } } };
  const server = await start({
    attributes: { paths: { aggregate: "list", of: "properties.path" } },
    actions: { greet },
  });
  const visit = (userId) => server.call("/decide", track(userId, "Visit"));
  await server.send(identify("ann", { email: "ann@example.com" }), page("ann", { path: "/mine" }));
  await visit("ann");
  // The laptop counts as Ann's when the second firing is recorded, and turns out to be shared.
  await server.send(login("ann", "laptop"), page({ anonymousId: "laptop" }, { path: "/not-hers" }));
  await visit("ann");
  await server.send(
    identify({ userId: "robert-77", anonymousId: "laptop" }, { email: "robert@example.com" }),
    login("robert-77", "roberts-phone"),
    track({ userId: "ann", anonymousId: "roberts-phone" }, "Borrowed", { link: "/?to=robert%40example.com" }),
    track({ userId: "ann", context: { traits: { email: "Robert@example.com", name: "Robert" } } }, "Stale"),
    { type: "alias", userId: "ann", previousId: "robert-77" },
  );
  await server.call("/unlinks", { identifiers: ["user_id:ann", "anonymous_id:roberts-phone"] });
  await server.call("/consent", { identifier: "email:ann@example.com", purpose: "email", granted: false });

  const output = await server.output("export", "person", "email:ann@example.com");
  const { profile, consentStatements, events, firings } = JSON.parse(output);
  expect(profile).toMatchObject({
    consent: { email: false },
    attributes: { paths: ["/mine"] },
    eventCount: 8,
  });
  expect(consentStatements).toMatchObject([
    { identifier: "email:ann@example.com", purpose: "email", granted: false },
  ]);
  expect(events).toHaveLength(8);
  expect(firings).toMatchObject([
    { action: "greet", outcome: "fired", withheld: true },
    { payload: { paths: ["/mine"] } },
  ]);
  expect(output).not.toMatch(/robert|not-hers/i);
  expect(output).not.toContain((await server.profile("user_id:robert-77")).id);
  expect((await server.call("/export/person/anonymous_id:laptop")).status).toBe(409);
  expect((await server.call("/export/person/user_id:nobody")).status).toBe(404);

  const [all, none, profiles] = await Promise.all([
    server.output("export", "firings", "--action", "greet", "--format", "csv"),
    server.output("export", "firings", "--action", "other"),
    server.output("export", "profiles", "--format", "csv"),
  ]);
  const record = { action: "greet", outcome: "fired", profile: profile.id };
  expect([parse(all, { columns: true }), none]).toMatchObject([[record, record], ""]);
  expect(parse(profiles, { columns: true }).find(({ id }) => id === profile.id).consent).toBe(
    '{"email":false}',
  );
});

test("check --against says what would change, and sends no secret", async () => {
  const server = await startShop();
  const sent = [];
  const relay = createServer(async (request, response) => {
    sent.push(await text(request));
    const answer = await server.call("/compare", sent.at(-1), SECRET_KEY, { accept: request.headers.accept });
    response.writeHead(answer.status).end(await answer.text());
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void relay.close());
  await once(relay, "listening");
  const variable = "$" + "{HIDDEN}";
  server.write(
    "next.yaml",
    JSON.stringify({
      write_keys: { web: "a-secret-written-in-the-file" },
      attributes: { spend: CONFIG.attributes.spend, salted: { value: `"${variable}"` } },
      audiences: { vip: "spend < 700", german: 'traits.country == "Germany"' },
    }),
  );
  const url = `http://127.0.0.1:${relay.address().port}`;
  const { stdout, stderr } = await runCli(["check", "next.yaml", "--against", url], {
    cwd: server.cwd,
    env: { HIDDEN: "a-secret-salt" },
  });
  expect(stdout.split(`Against ${url}, `)[1], stderr).toBe(`with 3 profiles:
  settings edited: timezone
  attributes removed: orders
  audiences added: german
  audiences edited: vip
  audiences removed: buyer

audience  now  enter  leave  after
vip         2      1      1      2
german      0      2      0      2
buyer       3      0      3      0
`);
  expect(stderr).toContain("attributes.salted uses an environment variable");
  expect(sent.join()).not.toContain("secret");
});
