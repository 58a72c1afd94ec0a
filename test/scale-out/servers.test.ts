import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ask, erase, membersOf } from "../support/operator.ts";
import { runCli, SECRET_KEY, startServer, tempFolder } from "../support/server.ts";
import { cql, newSharedStore, unmadeSharedStore } from "../support/test-store.ts";

const pages = (count: number) => Array.from({ length: count }, () => ({ type: "page", userId: "A" }));

describe.each(["cassandra", "bigtable"])("on %s", (type) => {
  test("each role does its own part, and a new worker takes over from a killed one", async () => {
    const config = { store: newSharedStore(type, { shards: undefined }) };
    const as = (role: string) => startServer({ config, command: ["serve", "--role", role] });
    const [collector, api, worker] = await Promise.all(["collector", "api", "worker"].map(as));
    await expect
      .poll(async () => (await worker.json("/status")).cluster, { timeout: 20_000 })
      .toEqual({ servers: 3, workers: 1, shardsHeld: 16 });
    await worker.stop("SIGKILL");

    await collector.send(...pages(100));
    expect((await api.profile("user_id:A")).eventCount).toBe(100);
    const misdirected = [await api.post("/v1/page", pages(1)[0]), await collector.api("/profiles/user_id:A")];
    expect(await Promise.all(misdirected.map((response) => response.json()))).toMatchObject([
      { status: 404, detail: expect.stringContaining("runs only as api") },
      { status: 404, detail: expect.stringContaining("runs only as collector") },
    ]);

    expect((await api.json("/status")).backlog).toBeGreaterThan(0);
    const successor = await as("worker");
    await api.settled();
    expect((await successor.json("/status")).rollupSteps).toBeGreaterThan(0);
    expect((await api.profile("user_id:A")).eventCount).toBe(100);
  });

  test("servers reload one at a time, and an erasure on one holds on the other", async () => {
    const store = newSharedStore(type);
    const attributes = { pages: { aggregate: "count" } };
    const servers = await Promise.all([0, 1].map(() => startServer({ config: { store, attributes } })));
    await servers[0].send(...pages(100), { type: "page", userId: "B" });
    for (const server of servers) {
      expect((await server.profile("user_id:A")).audiences).toEqual([]);
      writeFileSync(
        join(server.cwd, "backstitch.yaml"),
        JSON.stringify({ store, attributes, audiences: { seen: "pages > 0" } }),
      );
      expect((await ask(server, "POST", "/reload", {})).status).toBe(200);
      expect((await server.profile("user_id:A")).audiences).toEqual(["seen"]);
    }
    await servers[0].settled();
    expect(await membersOf(servers[1], "seen")).toHaveLength(2);

    await erase(servers[0], "user_id:A");
    await servers[1].send({ type: "page", userId: "A", timestamp: "2026-01-01" });
    expect(await servers[1].profile("user_id:A")).toBeUndefined();
    await servers[1].settled();
    expect(await membersOf(servers[1], "seen")).toEqual([(await servers[0].profile("user_id:B")).id]);
  });

  test("servers that start together agree on one namespace and one new secret key", async () => {
    const config = { store: unmadeSharedStore(type) };
    const servers = await Promise.all(
      [0, 1, 2].map(() => startServer({ config, env: { BACKSTITCH_SECRET_KEY: undefined } })),
    );
    const files = servers.map(({ cwd }) => join(cwd, "backstitch-data/secret.key")).filter(existsSync);
    expect(files).toHaveLength(1);
    const key = readFileSync(files[0], "utf8").trim();

    await servers[0].send(...pages(1));
    const read = (url: string, secret: string) =>
      fetch(`${url}/api/profiles/user_id:A`, { headers: { authorization: `Bearer ${secret}` } }).then(
        (response) => response.json(),
      );
    const [first, ...others] = await Promise.all(servers.map(({ url }) => read(url, key)));
    expect([first.eventCount, others]).toEqual([1, [first, first]]);
    expect((await read(servers[1].url, SECRET_KEY)).status).toBe(401);
    if (type === "cassandra")
      expect(JSON.stringify(await cql(`SELECT * FROM ${config.store.keyspace}.meta`))).not.toContain(key);
  });
});

test("a server with other identity types, or another key, is refused while one runs", async () => {
  const store = newSharedStore("cassandra");
  const running = await startServer({ config: { store } });
  const identity = { types: [{ name: "user_id" }] };
  await expect(startServer({ config: { store, identity } })).rejects.toThrow(
    "they differ in identity.types.",
  );
  const rekeyed = { config: { store }, env: { BACKSTITCH_SECRET_KEY: "another" } };
  await expect(startServer(rekeyed)).rejects.toThrow("they differ in the secret key.");

  await running.stop();
  expect((await (await startServer(rekeyed)).api("/status")).status).toBe(401);
});

test("a server whose clock is off answers 503, and logs why", async () => {
  const cwd = tempFolder();
  writeFileSync(join(cwd, "late.cjs"), "const now = Date.now; Date.now = () => now() - 60_000;");
  const env = { NODE_OPTIONS: "--require ./late.cjs" };
  const server = await startServer({ cwd, env, config: { store: newSharedStore("cassandra") } });
  const answers = [
    await server.post("/v1/page", pages(1)[0]),
    await server.api("/profiles/user_id:A"),
    await fetch(`${server.url}/health`),
  ];
  expect(answers.map(({ status }) => status)).toEqual([503, 503, 503]);
  await expect.poll(() => server.output.stderr).toMatch(/clock is [\d.]+ s behind the store's/);
});

test("a server runs on the schema that it prints", async () => {
  const config = { store: unmadeSharedStore("cassandra", { replication: 1 }) };
  const cwd = tempFolder();
  writeFileSync(join(cwd, "backstitch.yaml"), JSON.stringify(config));
  const { stdout } = await runCli(["schema"], { cwd });
  await cql(...stdout.trim().split(/(?<=;)\n/));
  const tables = () =>
    cql(`SELECT id FROM system_schema.tables WHERE keyspace_name = '${config.store.keyspace}'`);
  const made = await tables();
  const server = await startServer({ cwd });
  await server.send(...pages(2));
  expect([(await server.profile("user_id:A")).eventCount, await tables()]).toEqual([2, made]);
});
