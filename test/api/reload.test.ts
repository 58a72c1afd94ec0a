import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { identify, track } from "../support/messages.ts";
import { ask, command, membersOf, type Server } from "../support/operator.ts";
import { EVENTUALLY, SIGNING_SECRET, startReceiver } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { startTraffic } from "../support/traffic.ts";

/** Rewrites the server's configuration, but for its store. */
function editorOf({ cwd }: Server) {
  const file = join(cwd, "backstitch.yaml");
  const { store = { type: "embedded" } } = parse(readFileSync(file, "utf8"));
  return (...lines: string[]) =>
    writeFileSync(file, [`store: ${JSON.stringify(store)}`, ...lines].join("\n"));
}

test("a reload drops no request, and a file that is bad or needs a restart leaves the old one in force", async () => {
  const receiver = await startReceiver();
  const server = await startServer({ config: { attributes: { first: { aggregate: "count" } } } });
  const edit = editorOf(server);
  const counting = (name: string) => `attributes: { ${name}: { aggregate: count } }`;
  const attributes = async () => (await server.profile("user_id:ann")).attributes;
  // Enough for a rollup, which each new definition makes out of date.
  await server.send(identify("ann", { plan: "pro" }), ...Array(70).fill(track("regular", "Ping")));
  const traffic = startTraffic(server, ["busy1", "busy2", "busy3"]);
  await expect.poll(() => traffic.acknowledged.length, EVENTUALLY).toBeGreaterThan(6);

  edit(counting("by_signal"));
  server.child.kill("SIGHUP");
  await expect.poll(attributes, EVENTUALLY).toEqual({ by_signal: 1 });

  edit(counting("by_request"));
  const answers = await Promise.all([1, 2, 3].map(() => ask(server, "POST", "/reload")));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect(await attributes()).toEqual({ by_request: 1 });

  const actions = { tell: { on: { event: "Told" }, webhook: receiver.webhook("tell") } };
  edit(
    "attributes: { pings: { event: Ping, aggregate: count, window: 7d } }",
    "audiences: { pro: 'traits.plan == \"pro\"' }",
    `actions: ${JSON.stringify(actions)}`,
    "exclude: event == 'Noise'",
  );
  expect(await command(server, "reload")).toMatchObject({
    code: 0,
    stdout: "The configuration was reloaded.\n",
  });
  await server.send(track("ann", "Told"), track("ann", "Noise"));
  const ann = await server.profile("user_id:ann");
  expect(ann).toMatchObject({ eventCount: 2, attributes: { pings: 0 }, audiences: ["pro"] });

  edit("attributes:", "  spend:", "    aggregate: summ");
  const problem = /not reloaded.*backstitch\.yaml\D+4\b.*summ/s;
  expect(await ask(server, "POST", "/reload")).toMatchObject({
    status: 409,
    body: { detail: expect.stringMatching(problem) },
  });
  expect(await command(server, "reload")).toMatchObject({ code: 1, stderr: expect.stringMatching(problem) });
  server.child.kill("SIGHUP");
  await expect.poll(() => server.output.stderr, EVENTUALLY).toMatch(problem);

  for (const [part, line] of [
    ["retention", "retention: 30d"],
    ["identity", "identity: { ignore: [ann] }"],
    ["identity", "identity: { types: [{ name: user_id }] }"],
    ["kafka", 'kafka: { brokers: ["127.0.0.1:9092"], publish: { changes: changes } }'],
  ]) {
    edit(counting("too_soon"), line);
    expect(await ask(server, "POST", "/reload")).toMatchObject({
      status: 409,
      body: { detail: expect.stringContaining(`a change to ${part} needs a restart`) },
    });
  }
  expect(await server.profile("user_id:ann")).toEqual(ann);

  await traffic.stop();
  await server.settled();
  const busy = await Promise.all([1, 2, 3].map((index) => server.profile(`user_id:busy${index}`)));
  expect(busy.reduce((sum, { attributes }) => sum + attributes.pings, 0)).toBe(traffic.acknowledged.length);
  expect((await server.profile("user_id:regular")).attributes).toEqual({ pings: 70 });
  expect(await membersOf(server, "pro")).toEqual([ann.id]);
  await expect.poll(() => receiver.at("tell"), EVENTUALLY).toHaveLength(1);
  const { code, stderr } = await server.stop();
  expect(code).toBe(0);
  for (const unwanted of ["Unexpected failure", "busy1", SIGNING_SECRET.slice(6)])
    expect(stderr).not.toContain(unwanted);
});

test("a read key can only read, a reload changes keys, and the log holds none of them", async () => {
  const [readKey, nextReadKey] = ["a-key-that-only-reads", "the-next-key-that-reads"];
  const server = await startServer({
    config: { read_keys: { support: readKey }, write_keys: { web: "first-write-key" } },
  });
  const email = "ann.private@example.com";
  const collect = async (writeKey: string) =>
    (await server.post("/v1/identify", { writeKey, userId: "ann-account", traits: { email } })).status;
  const statusOf = async (key: string, method: string, path: string, body?: object) =>
    (await ask(server, method, path, body, key)).status;
  const profile = `/profiles/email:${email}`;
  expect([await collect("first-write-key"), await collect(readKey)]).toEqual([200, 401]);

  for (const path of [
    profile,
    `${profile}/events`,
    `${profile}/explain`,
    "/audiences",
    "/changes",
    "/audit",
    "/status",
  ])
    expect(await statusOf(readKey, "GET", path), path).toBe(200);
  const body = { identifiers: ["user_id:ann-account", `email:${email}`], ...track("ann-account", "Asked") };
  for (const path of [
    "/merges",
    "/unlinks",
    "/decide",
    "/backup",
    "/restores",
    "/reload",
    "/deliveries/1/retry",
  ])
    expect(await statusOf(readKey, "POST", path, body), path).toBe(403);
  for (const path of [profile, "/merges", "/unlinks"])
    expect(await statusOf(readKey, "DELETE", path, body), path).toBe(403);
  expect([(await server.json(profile)).eventCount, (await server.json("/audit")).audit]).toEqual([1, []]);
  for (const key of ["first-write-key", "support", nextReadKey])
    expect(await statusOf(key, "GET", profile)).toBe(401);

  const edit = editorOf(server);
  // Mistakes on the very lines that hold keys.
  const mistakes = [
    `read_keys: { support: "${nextReadKey} }`,
    `read_keys: ${nextReadKey}`,
    `read_keys: [${nextReadKey}]`,
    "read_keys: { support: short-key }",
    "write_keys: next-write-key",
    "write_keys: { web: [next-write-key] }",
  ];
  for (const [index, line] of mistakes.entries()) {
    edit(line);
    server.child.kill("SIGHUP");
    await expect.poll(() => server.output.stderr.match(/not reloaded/g), EVENTUALLY).toHaveLength(index + 1);
  }
  edit(`read_keys: { support: ${nextReadKey} }`, "write_keys: { web: next-write-key }");
  await ask(server, "POST", "/reload");
  expect([await statusOf(readKey, "GET", profile), await statusOf(nextReadKey, "GET", profile)]).toEqual([
    401, 200,
  ]);
  expect([await collect("first-write-key"), await collect("next-write-key")]).toEqual([401, 200]);

  const { stdout, stderr } = await server.stop();
  expect(stderr).toContain("The configuration was reloaded.");
  for (const secret of [SECRET_KEY, readKey, nextReadKey, "short-key", "-write-key", email, "ann-account"])
    expect(stdout + stderr).not.toContain(secret);
});
