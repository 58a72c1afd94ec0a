import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";

/** Which store the suites run on. The projects in vitest.config.ts set it. */
export const TEST_STORE = process.env.TEST_STORE ?? "embedded";

export const IS_EMBEDDED = TEST_STORE === "embedded";

/** The shortest that a loaded test machine keeps to. */
const SETTLING_TIME = "3s";

/** The `store` section for an empty store on the engines of `npm run engines`. It is dropped when the test ends. */
export function newSharedStore(type = TEST_STORE, more = {}) {
  const name = `test_${randomBytes(6).toString("hex")}`;
  const settings =
    type === "cassandra"
      ? { type, contact_points: ["127.0.0.1:9042"], datacenter: "datacenter1", keyspace: name }
      : { type, project: "test", instance: "test", table: name, emulator: "127.0.0.1:8086" };
  onTestFinished(() => drop(settings), 60_000);
  return { ...settings, settling_time: SETTLING_TIME, timeout: "20s", ...more };
}

export async function openSharedStore(settings: object = newSharedStore()) {
  const { openStore } = await import("../../src/cli/open-store.ts");
  const store = await openStore(compileConfig({ store: settings }).store, "", (doubt) => {
    throw new Error(doubt);
  });
  onTestFinished(() => store.close());
  return store;
}

/** Runs CQL as an administrator would. Resolves to the last statement's rows. */
export async function cql(...statements: string[]) {
  const { default: cassandra } = await import("cassandra-driver");
  const client = new cassandra.Client({
    ...{ contactPoints: ["127.0.0.1:9042"], localDataCenter: "datacenter1", isMetadataSyncEnabled: false },
    ...{ socketOptions: { readTimeout: 60_000 }, queryOptions: { fetchSize: 1_000_000 } },
  });
  try {
    let rows = [];
    for (const statement of statements) ({ rows } = await client.execute(statement));
    return rows;
  } finally {
    await client.shutdown();
  }
}

async function drop(settings) {
  if (settings.type === "cassandra") return void (await cql(`DROP KEYSPACE IF EXISTS ${settings.keyspace}`));
  const { tableAdmin, tableName } = await import("../../src/stores/bigtable/clients.ts");
  const admin = tableAdmin(settings);
  // A test may end before it has made its table.
  await admin.deleteTable({ name: tableName(settings) }).catch(() => {});
  await admin.close();
}
