import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { noUsage, type Store } from "../../src/core/store.ts";
import { cql, returnKeyspace, takeSpareKeyspace } from "./keyspaces.ts";
import { MemoryStore } from "./memory-store.ts";

export { cql };

/** Which store the suites run on: embedded, cassandra, bigtable or shared-memory. The projects in vitest.config.ts set it. */
export const TEST_STORE = process.env.TEST_STORE ?? "embedded";

export const IS_EMBEDDED = TEST_STORE === "embedded";

/** Short times that a loaded test machine still keeps to, and few shards for an idle worker to poll. */
const QUICK = { settling_time: "3s", lease_time: "8s", shards: 3, timeout: "20s" };

const newName = () => `test_${randomBytes(6).toString("hex")}`;

const cassandraStore = (keyspace: string) => ({
  ...{ type: "cassandra", contact_points: ["127.0.0.1:9042"], datacenter: "datacenter1", keyspace },
});

/** The `store` section for an empty store on the engines of `npm run engines`. It lasts until the test ends. */
export function newSharedStore(type = TEST_STORE, more = {}) {
  if (type === "cassandra") {
    const keyspace = takeSpareKeyspace() ?? newName();
    onTestFinished(() => returnKeyspace(keyspace), 60_000);
    return { ...cassandraStore(keyspace), ...QUICK, ...more };
  }
  const settings = { type, project: "test", instance: "test", table: newName(), emulator: "127.0.0.1:8086" };
  onTestFinished(() => dropTable(settings), 60_000);
  return { ...settings, ...QUICK, ...more };
}

/** The same, for a test that makes or alters the schema: a Cassandra keyspace does not exist yet, and is not used again. */
export function unmadeSharedStore(type = TEST_STORE, more = {}) {
  if (type !== "cassandra") return newSharedStore(type, more);
  const keyspace = newName();
  onTestFinished(async () => void (await cql(`DROP KEYSPACE IF EXISTS ${keyspace}`)), 60_000);
  return { ...cassandraStore(keyspace), ...QUICK, ...more };
}

const openedWith = new WeakMap<Store, object>();

export async function openSharedStore(settings: object = newSharedStore()) {
  const { openStore } = await import("../../src/cli/open-store.ts");
  const store = await openStore(compileConfig({ store: settings }).store, "", (doubt) => {
    throw new Error(doubt);
  });
  openedWith.set(store, settings);
  onTestFinished(() => store.close());
  return store;
}

/** An in-memory store that says it is shared, so that an engine on it runs as it does on Cassandra or Bigtable. */
export function sharedMemoryStore() {
  const sharing = { place: "", usage: noUsage(), now: async () => Date.now() };
  const store = Object.assign(new MemoryStore(), { sharing });
  openedWith.set(store, { ...cassandraStore("unused"), ...QUICK });
  return store;
}

/** The `store` section that a shared store was opened with. */
export const settingsOf = (store: Store) => openedWith.get(store);

async function dropTable(settings) {
  const { tableAdmin, tableName } = await import("../../src/stores/bigtable/clients.ts");
  const admin = tableAdmin(settings);
  // A test may end before it has made its table.
  await admin.deleteTable({ name: tableName(settings) }).catch(() => {});
  await admin.close();
}
