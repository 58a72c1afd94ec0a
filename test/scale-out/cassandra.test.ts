import { join } from "node:path";
import { expect, test } from "vitest";
import { makeCertificate } from "../../scripts/engines/processes.mjs";
import { sequenceIdAt } from "../../src/engine/storage/sequence-ids.ts";
import { startNode } from "../support/cassandra-nodes.ts";
import { rowsOf } from "../support/harness.ts";
import { tempFolder } from "../support/server.ts";
import { cql, newSharedStore, openSharedStore, unmadeSharedStore } from "../support/test-store.ts";

test.each([
  ["ALTER KEYSPACE $ WITH durable_writes = false", {}, "skips the commit log"],
  ["ALTER TABLE $.events WITH default_time_to_live = 86400", {}, "would lose its rows"],
  ["ALTER KEYSPACE $ WITH durable_writes = true", { replication: 3 }, "has replication 1 in datacenter1"],
  ["DROP KEYSPACE $", { replication: 3 }, "Replication 3 needs as many nodes, and the datacenter has 1"],
  ["DROP KEYSPACE $", { datacenter: "elsewhere" }, "datacenter1"],
])("after %s, %j is refused", async (change, more, message) => {
  const settings = unmadeSharedStore("cassandra");
  await openSharedStore(settings);
  await cql(change.replace("$", settings.keyspace));
  await expect(openSharedStore({ ...settings, ...more })).rejects.toThrow(message);
});

test("a busy anchor is spread over partitions of bounded size, and reads as one", async () => {
  const settings = newSharedStore("cassandra");
  const [busy, quiet] = [await openSharedStore(settings), await openSharedStore(settings)];
  const range = { table: "events", partition: "bot" } as const;
  const keys = [];
  for (let second = 0; second < 6000; second += 20) {
    const key = sequenceIdAt(Date.UTC(2026, 0, 5) + second * 1000);
    await busy.write([{ ...range, key, value: "x".repeat(2 ** 18) }]);
    await quiet.write([{ ...range, key: `${key}q`, value: "x" }]);
    keys.push(key, `${key}q`);
  }

  const counts = await cql(
    `SELECT segment, count(*) FROM ${settings.keyspace}.events GROUP BY part, segment`,
  );
  const finer = counts.filter(({ segment }) => segment.length > 3).map(({ count }) => Number(count));
  expect([Math.max(...finer), finer.reduce((a, b) => a + b)]).toEqual([64, 300 - 64]);
  expect((await rowsOf(quiet, "events")).map(({ key }) => key)).toEqual(keys);
  expect(
    (await quiet.get(keys.slice(-2).map((key) => ({ ...range, key })))).map((value) => value?.length),
  ).toEqual([2 ** 18, 1]);
  await quiet.deleteRange(range);
  expect(await rowsOf(busy, "events")).toEqual([]);
});

test("TLS and passwords are checked, and a node that syncs its log late is refused", async () => {
  const [folder, address] = [tempFolder(), "127.0.0.21"];
  makeCertificate(folder, address);
  const settings = {
    ...{ commitlog_sync: "periodic", commitlog_sync_period: "10s", authenticator: "PasswordAuthenticator" },
    client_encryption_options: {
      enabled: true,
      optional: false,
      keystore: "server.p12",
      keystore_password: "engines",
    },
  };
  await startNode(folder, { address, settings, flags: ["-Dcassandra.superuser_setup_delay_ms=0"] });
  const right = {
    ...{ type: "cassandra", contact_points: [address], datacenter: "datacenter1", timeout: "30s" },
    ...{ username: "cassandra", password: "cassandra", tls: { ca: join(folder, "ca.pem") } },
  };
  const failure = (more = {}) => openSharedStore({ ...right, ...more }).catch(({ message }) => message);

  await expect.poll(failure, { timeout: 30_000, interval: 500 }).toContain("has commitlog_sync: periodic");
  expect(await failure({ password: "wrong" })).toContain("password are incorrect");
  expect(await failure({ tls: true })).toContain("self-signed certificate");
  expect(await failure({ tls: { ...right.tls, server_name: "other.example" } })).toContain("does not match");
});
