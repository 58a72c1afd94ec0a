import type cassandra from "cassandra-driver";
import type { CassandraSettings } from "../../core/config/store-settings.ts";
import { messageOf, UserError } from "../../core/errors.ts";
import { TABLES } from "../../core/store.ts";
import { createKeyspace, createTable } from "./schema.ts";
import type { Session } from "./session.ts";

const SCHEMA_TIMEOUT_MS = 60_000;

/**
 * Creates the keyspace and tables that are missing, and refuses a cluster that would break a guarantee. Resolves to a
 * warning for each setting that it could not check.
 */
export async function setUp(session: Session, settings: CassandraSettings): Promise<string[]> {
  const nodes = session.client.hosts
    .values()
    .filter(({ datacenter }) => datacenter === settings.datacenter)
    .sort((a, b) => a.address.localeCompare(b.address));
  const live = nodes.filter((node) => node.isUp());
  const doubts = await Promise.all(live.map((node) => checkCommitLog(session, node)));

  const describe = async (table: string): Promise<cassandra.types.Row[]> => {
    const query = `SELECT * FROM system_schema.${table} WHERE keyspace_name = ?`;
    return (await session.execute({ query, params: [settings.keyspace] }, { host: live[0] })).rows;
  };
  if ((await describe("keyspaces")).length === 0) {
    if (typeof settings.replication === "number") checkEnoughNodes(settings.replication, nodes.length);
    await create(session, live[0], createKeyspace(settings, nodes.length));
  }
  for (const keyspace of await describe("keyspaces")) checkKeyspace(keyspace, settings, nodes.length);
  const tables = new Map((await describe("tables")).map((table) => [table.table_name, table]));
  for (const name of TABLES) {
    if (!tables.has(name)) await create(session, live[0], createTable(settings.keyspace, name));
    if (tables.get(name)?.default_time_to_live > 0) {
      throw new UserError(
        `The table ${settings.keyspace}.${name} would lose its rows: set its default_time_to_live to 0.`,
      );
    }
  }
  await session.client.metadata.refreshKeyspace(settings.keyspace);
  return doubts.flatMap((doubt) => doubt ?? []);
}

/** Servers that start together all ask one node, since two nodes would each make a table of their own. */
async function create(session: Session, host: cassandra.Host | undefined, query: string): Promise<void> {
  try {
    await session.execute({ query, params: [] }, { host, prepare: false, readTimeout: SCHEMA_TIMEOUT_MS });
  } catch (error) {
    throw new UserError(
      `Cannot create the keyspace's tables. ${messageOf(error)}\n"backstitch schema" prints them, for an administrator.`,
    );
  }
}

async function checkCommitLog(session: Session, host: cassandra.Host): Promise<string | undefined> {
  const query = "SELECT value FROM system_views.settings WHERE name = 'commitlog_sync'";
  let mode: string | undefined;
  try {
    mode = (await session.execute({ query, params: [] }, { host, prepare: false })).first()?.value;
  } catch (error) {
    return `Cannot see whether ${host.address} has commitlog_sync: batch or group, which durability needs. ${messageOf(error)}`;
  }
  if (mode !== "periodic") return undefined;
  throw new UserError(
    `The Cassandra node ${host.address} has commitlog_sync: periodic, so a power cut would lose acknowledged events. ` +
      "Set commitlog_sync: batch (and remove commitlog_sync_period) in its cassandra.yaml.",
  );
}

function checkKeyspace(keyspace: cassandra.types.Row, settings: CassandraSettings, nodes: number): void {
  const { datacenter, replication } = settings;
  const name = `The keyspace ${settings.keyspace}`;
  if (!keyspace.durable_writes)
    throw new UserError(`${name} skips the commit log. Set its durable_writes to true.`);
  const copies = Number(keyspace.replication[datacenter] ?? keyspace.replication.replication_factor ?? 0);
  if (!(copies > 0)) throw new UserError(`${name} has no copies in ${datacenter}. Alter its replication.`);
  const wanted = typeof replication === "object" ? replication[datacenter] : replication;
  if (wanted !== undefined && wanted !== copies) {
    throw new UserError(
      `${name} has replication ${copies} in ${datacenter}, but store.replication is ${wanted}. ` +
        "Alter the keyspace and repair it, or remove the setting.",
    );
  }
  checkEnoughNodes(copies, nodes);
}

function checkEnoughNodes(copies: number, nodes: number): void {
  if (copies > nodes)
    throw new UserError(`Replication ${copies} needs as many nodes, and the datacenter has ${nodes}.`);
}
