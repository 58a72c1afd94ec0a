import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { scanAll, scanOne } from "../../src/core/store.ts";
import { openDeliveries } from "../../src/engine/storage/deliveries.ts";
import { failureRow } from "../../src/engine/storage/failures.ts";
import { groupsOf } from "../../src/util/groups.ts";
import { rowsOf } from "../support/harness.ts";
import { cql, newSharedStore, openSharedStore } from "../support/test-store.ts";

const DELETED = 101_000;
const START = Date.parse("2026-12-01T12:00:00Z");
const idOf = (index: number) => `msg_${hash("md5", String(index))}`;

test.each([
  ["the failures of an outage", (index: number) => failureRow(idOf(index), { createdAt: START + index })],
  ["one busy profile's deliveries", (index: number) => ({ ...openDeliveries("bot"), key: idOf(index) })],
])("%s are scanned and walked past more tombstones than Cassandra allows a read", async (_, rowAt) => {
  const settings = newSharedStore("cassandra");
  const store = await openSharedStore(settings);
  const rows = Array.from({ length: DELETED + 400 }, (_, index) => rowAt(index));
  rows.sort((a, b) => (a.key < b.key ? -1 : 1));
  // The first page of a walk is full before it meets the tombstones.
  const live = [...rows.splice(0, 200), ...rows.splice(DELETED / 2, 1), ...rows.splice(DELETED)];
  const { table, partition } = live[0];
  const others = Array.from({ length: 50 }, (_, index) => ({ ...live[0], partition: `other${index}` }));
  await store.write([...live, ...others].map((row) => ({ ...row, value: "x", version: 1 })));
  for (const group of groupsOf(rows, 10_000))
    await store.write(group.map((row) => ({ ...row, value: undefined, version: 2 })));
  await expect(cql(`SELECT key FROM ${settings.keyspace}.${table}`)).rejects.toThrow("Server failure");

  const keysOf = (found) => found.map(({ key }) => key);
  expect(keysOf(await scanAll(store, { table, partition }))).toEqual(keysOf(live));
  const page = await scanOne(store, { table, partition, after: live[198].key, limit: 5 });
  expect(keysOf(page)).toEqual(keysOf(live.slice(199, 204)));
  const walked = await rowsOf(store, table);
  expect(keysOf(walked.filter((row) => row.partition === partition))).toEqual(keysOf(live));
  expect(walked).toHaveLength(live.length + others.length);
});
