import type { CassandraSettings } from "../../core/config/store-settings.ts";
import { TABLES, type Table } from "../../core/store.ts";

export const DEFAULT_COPIES = 3;

/** `nodes` is the number of nodes in the datacenter, where that is known. */
export function createKeyspace(
  { keyspace, datacenter, replication }: CassandraSettings,
  nodes = DEFAULT_COPIES,
): string {
  const copies =
    typeof replication === "object"
      ? replication
      : { [datacenter]: replication ?? Math.min(DEFAULT_COPIES, nodes) };
  const pairs = Object.entries(copies).map(([name, count]) => `'${name.replaceAll("'", "''")}': ${count}`);
  return `CREATE KEYSPACE IF NOT EXISTS "${keyspace}"
  WITH replication = {'class': 'NetworkTopologyStrategy', ${pairs.join(", ")}};`;
}

export function createTable(keyspace: string, table: Table): string {
  return `CREATE TABLE IF NOT EXISTS "${keyspace}".${table}
  (part text, segment text, key text, value text, digest text, PRIMARY KEY ((part, segment), key));`;
}

export function cassandraSchema(settings: CassandraSettings): string {
  return [createKeyspace(settings), ...TABLES.map((table) => createTable(settings.keyspace, table))].join(
    "\n",
  );
}
