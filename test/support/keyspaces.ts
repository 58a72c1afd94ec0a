import { mkdirSync, readdirSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HOME } from "../../scripts/engines/processes.mjs";

// Making and dropping a keyspace costs Cassandra several times as much as emptying one, so tests pass them on.

/** Holds one file for each keyspace that is empty and free. It is deleted with the node's data. */
const SPARE = join(HOME, "running/cassandra/spare-keyspaces");

/** Of several processes that want the same one, only one can delete its file. */
export function takeSpareKeyspace() {
  mkdirSync(SPARE, { recursive: true });
  return readdirSync(SPARE).find((keyspace) => {
    try {
      unlinkSync(join(SPARE, keyspace));
      return true;
    } catch {
      return false;
    }
  });
}

export async function returnKeyspace(keyspace: string) {
  const made = await cql(`SELECT table_name FROM system_schema.tables WHERE keyspace_name = '${keyspace}'`);
  // A test may end before it has made its tables. The next one to take the name makes the rest.
  await cql(...made.map((row) => `TRUNCATE ${keyspace}.${row.table_name}`));
  writeFileSync(join(SPARE, keyspace), "");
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
