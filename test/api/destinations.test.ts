// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a configuration names a variable in this way.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { track } from "../support/messages.ts";
import { ask, command, erase } from "../support/operator.ts";
import { EVENTUALLY, SIGNING_SECRET } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { findStored } from "../support/stored-text.ts";

const OLD_SECRET = Buffer.from("the secret before the rotation..").toString("base64");
const env = { API_KEY: "hush-{key}", SECRET: SIGNING_SECRET };

async function startEndpoint() {
  const endpoint = { requests: [], status: (_: object) => 200, origin: "" };
  const server = createServer(async (request, response) => {
    const seen = {
      method: request.method,
      url: request.url,
      headers: request.headers,
      body: await text(request),
    };
    const status = endpoint.status(seen);
    if (status === 200) endpoint.requests.push(seen);
    response.writeHead(status).end(`It was given ${request.headers.authorization}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  endpoint.origin = `http://127.0.0.1:${server.address().port}`;
  return endpoint;
}

const identify = (userId: string, traits: object) => ({ type: "identify", userId, traits });

test("a request has the configured shape, what events hold stays data, and no secret comes out", async () => {
  const endpoint = await startEndpoint();
  const config = `
actions:
  tell:
    on: { event: Order }
    payload: { kind: order }
    webhook:
      url: "${endpoint.origin}/\${API_KEY}/users/{traits.handle}?q={properties.note}&none={traits.absent}"
      method: put
      headers: { Authorization: "Bearer \${API_KEY}" }
      body: { key: "\${API_KEY}", count: 2, note: { value: properties.note }, kind: { value: payload.kind }, id: { value: md5(traits.handle) } }
      secret: ["\${SECRET}", "${OLD_SECRET}"]
`;
  const server = await startServer({ config, env });
  const note = '", "admin": true &x=${API_KEY} {traits.handle}#\ud83d';
  endpoint.status = () => 503;
  await server.send(
    ...[identify("a", { handle: "../a b/?" }), track("a", "Order", { note })],
    ...[identify("b", { handle: ".." }), track("b", "Order")],
  );
  const failures = async () =>
    (await server.json("/deliveries")).deliveries.map(({ state, error }) => `${state}: ${error}`).sort();
  await expect
    .poll(failures, EVENTUALLY)
    .toEqual([
      'failed: The path needs "traits.handle", which is "..".',
      "retrying: The endpoint answered 503.",
    ]);
  const backup = await (
    await server.post("/api/backup", "", { authorization: `Bearer ${SECRET_KEY}` })
  ).text();
  const answers = await Promise.all(
    ["/config", "/deliveries", "/firings", "/profiles/user_id:a/firings", "/status"].map(server.json),
  );
  expect(JSON.stringify([backup, answers, server.output])).not.toContain("hush");

  endpoint.status = () => 200;
  await expect.poll(() => endpoint.requests, EVENTUALLY).toHaveLength(1);
  const [{ method, url, headers, body }] = endpoint.requests;
  const { pathname, searchParams } = new URL(url, endpoint.origin);
  expect([method, pathname, headers.authorization]).toEqual([
    "PUT",
    "/hush-%7Bkey%7D/users/..%2Fa%20b%2F%3F",
    "Bearer hush-{key}",
  ]);
  expect([...searchParams]).toEqual([
    ["q", note.toWellFormed()],
    ["none", ""],
  ]);
  const id = createHash("md5").update("../a b/?").digest("hex");
  for (const secret of [SIGNING_SECRET, OLD_SECRET])
    expect(new Webhook(secret).verify(body, headers)).toEqual({
      key: "hush-{key}",
      count: 2,
      note,
      kind: "order",
      id,
    });
});

test("fire says how many it will reach, and after a kill a second go sends nothing twice", async () => {
  const endpoint = await startEndpoint();
  const config = {
    audiences: { everyone: "true" },
    policies: { mail: { when: "consent.email != false" } },
    actions: {
      news: {
        on: "manual",
        policy: "mail",
        webhook: { url: endpoint.origin, body: { to: { value: "traits.name" } } },
      },
    },
  };
  let server = await startServer({ config });
  await server.send(...Array.from({ length: 520 }, (_, index) => identify(`u${index}`, { name: index })));
  expect(
    (await ask(server, "POST", "/consent", { identifier: "user_id:u0", purpose: "Email", granted: false }))
      .status,
  ).toBe(200);
  await server.settled();
  const fire = (...more: string[]) =>
    command(server, "fire", "news", "--audience", "everyone", "--run", "spring", ...more);
  expect((await fire("--dry-run")).stdout).toBe(
    "news would reach 519 of the 520 members of everyone.\n  1 kept from it by its policy or a cap\n",
  );
  expect(
    (await ask(server, "POST", "/actions/news/fire", { audience: "everyone", run: "spring" })).body,
  ).toMatchObject({ members: 500 });
  await server.stop("SIGKILL");

  server = await startServer({ cwd: server.cwd });
  expect((await fire()).code).toBe(0);
  await server.settled();
  await expect.poll(async () => (await server.json("/status")).deliveries.pending, EVENTUALLY).toBe(0);
  // A request that the kill cut off is made again, under the same id.
  const sent = new Map(endpoint.requests.map(({ headers, body }) => [headers["webhook-id"], body]));
  expect([sent.size, new Set(sent.values()).size]).toEqual([519, 519]);
  expect((await fire("--dry-run")).stdout).toContain("520 already in this run");
});

test("a sync can be tried first, and once an erasure has been passed on the store holds nothing of the person", async () => {
  const endpoint = await startEndpoint();
  const audiences = { members: "traits.member == true" };
  const list = {
    ...{ audience: "members", record: { email: { value: "traits.email" } } },
    ...{
      add: { url: `${endpoint.origin}/list` },
      remove: { url: `${endpoint.origin}/list/{record.email}`, method: "DELETE" },
    },
  };
  const forget = {
    on: "erased",
    webhook: { url: `${endpoint.origin}/forget`, body: { value: "identifiers.map(i, i.value)" } },
  };
  const server = await startServer({ config: {} });
  await server.send(
    identify("gone-7f3", { member: true, email: "gone-9c1@example.com" }),
    identify("other", { member: false }),
  );
  const config = { audiences, syncs: { list }, actions: { forget } };
  writeFileSync(join(server.cwd, "next.yaml"), JSON.stringify(config));
  const tried = await command(server, "sync", "list", "--dry-run", "--config", "next.yaml");
  expect([tried.stdout, tried.stderr]).toEqual([
    'add {"email":"gone-9c1@example.com"}\n',
    "It would add 1, keep 0 and remove 0. Requests: 1. Nothing was sent.\n",
  ]);
  await server.stop();

  const live = await startServer({ cwd: server.cwd, config });
  const pending = async () => (await live.json("/status")).deliveries.pending;
  await expect.poll(pending, EVENTUALLY).toBe(0);
  expect((await command(live, "sync", "list", "--dry-run")).stdout).toBe(
    'keep {"email":"gone-9c1@example.com"}\n',
  );
  expect((await command(live, "sync", "list")).stdout).toBe(
    "list is current: 1 sent, 0 pending, 0 refused.\n",
  );
  endpoint.status = () => 503;
  await erase(live, "user_id:gone-7f3");
  await live.settled();
  endpoint.status = () => 200;
  await ask(live, "POST", "/deliveries/retry");
  await ask(live, "POST", "/syncs/list/retry");
  await expect.poll(pending, EVENTUALLY).toBe(0);
  await live.settled();
  expect(endpoint.requests.map(({ method, url, body }) => `${method} ${url} ${body}`).sort()).toEqual([
    "DELETE /list/gone-9c1%40example.com ",
    'POST /forget ["gone-7f3","gone-9c1@example.com"]',
    'POST /list {"records":[{"email":"gone-9c1@example.com"}]}',
  ]);
  expect(await findStored(live.cwd, ["gone-7f3", "gone-9c1"])).toEqual({});
});
