import type { ConnectionOptions } from "node:tls";
import cassandra from "cassandra-driver";
import type { CassandraSettings } from "../../core/config/store-settings.ts";
import { messageOf, UserError } from "../../core/errors.ts";
import { compareText } from "../../core/json.ts";
import { noUsage, StoreUnavailable } from "../../core/store.ts";
import { WriteClock } from "./write-clock.ts";

const { consistencies } = cassandra.types;

const LEVELS = {
  local_quorum: { consistency: consistencies.localQuorum, serialConsistency: consistencies.localSerial },
  quorum: { consistency: consistencies.quorum, serialConsistency: consistencies.serial },
  all: { consistency: consistencies.all, serialConsistency: consistencies.serial },
};
const RECONNECT_MS = 1000;
const TIME_QUERY = "SELECT toTimestamp(now()) AS time FROM system.local WHERE key = 'local'";

export interface Statement {
  query: string;
  params: unknown[];
}

/**
 * The connection to Cassandra. It sets the consistency that Backstitch's guarantees need, and translates the driver's
 * errors.
 */
export class Session {
  readonly usage = noUsage();
  readonly client: cassandra.Client;
  readonly keyspace: string;
  /** A read at this level first finishes any compare-and-set that was cut off. */
  readonly serial: number;
  readonly #datacenter: string;
  readonly #clock: WriteClock;

  private constructor(settings: CassandraSettings, tls: ConnectionOptions | undefined) {
    const { contact_points, datacenter, username, password, consistency, timeout } = settings;
    this.keyspace = settings.keyspace;
    this.serial = LEVELS[consistency].serialConsistency;
    this.#datacenter = datacenter;
    this.#clock = new WriteClock(() => this.#timeOfFirstNode(), settings.settling_time);
    this.client = new cassandra.Client({
      contactPoints: contact_points,
      localDataCenter: datacenter,
      applicationName: "Backstitch",
      monitorReporting: { enabled: false },
      queryOptions: { ...LEVELS[consistency], prepare: true, isIdempotent: true },
      // The default, 2,048, fails requests that a healthy node would only have queued.
      pooling: { maxRequestsPerConnection: 32_768 },
      socketOptions: { connectTimeout: timeout, readTimeout: timeout },
      policies: {
        reconnection: new cassandra.policies.reconnection.ConstantReconnectionPolicy(RECONNECT_MS),
      },
      ...(username && password ? { credentials: { username, password } } : {}),
      // The driver accepts any certificate unless told otherwise.
      ...(tls ? { sslOptions: { ...tls, rejectUnauthorized: true } } : {}),
    });
  }

  static async open(settings: CassandraSettings, tls: ConnectionOptions | undefined): Promise<Session> {
    const session = new Session(settings, tls);
    try {
      await session.client.connect();
      await session.#clock.start();
    } catch (error) {
      await session.client.shutdown();
      throw new UserError(
        `Cannot connect to Cassandra at ${settings.contact_points.join(", ")}: ${causeOf(error)}`,
      );
    }
    return session;
  }

  execute(
    { query, params }: Statement,
    options?: cassandra.QueryOptions,
  ): Promise<cassandra.types.ResultSet> {
    this.usage.requests++;
    return this.client.execute(query, params, options).catch(unavailable);
  }

  /**
   * Every write except a compare-and-set goes through here, so that it gets a later timestamp than all the writes
   * that were acknowledged before it. It is not atomic across partitions: each statement may fail by itself.
   */
  change(statements: Statement[]): Promise<void> {
    return this.#clock.stamp((timestamp) => {
      if (statements.length === 1) return this.execute(statements[0] as Statement, { timestamp });
      this.usage.requests++;
      return this.client.batch(statements, { logged: false, timestamp }).catch(unavailable);
    });
  }

  /** The time by the clock of the given node, or else of whichever node answers. */
  async time(host?: cassandra.Host): Promise<number> {
    return (await this.execute({ query: TIME_QUERY, params: [] }, { host })).first().time.getTime();
  }

  async *pages(statement: Statement, fetchSize: number): AsyncGenerator<cassandra.types.Row[]> {
    let pageState: string | undefined;
    do {
      const page = await this.execute(statement, { fetchSize, pageState });
      yield page.rows;
      pageState = page.pageState;
    } while (pageState);
  }

  /** The addresses of the nodes that hold a partition, joined into one string. */
  replicasOf(partition: string, segment: string): string {
    const parts = [partition, segment].map((part) => `\0${String.fromCharCode(part.length)}${part}\0`);
    const replicas = this.client.metadata.getReplicas(this.keyspace, Buffer.from(parts.join(""), "latin1"));
    return (replicas ?? [])
      .map(({ address }) => address)
      .sort()
      .join();
  }

  /** The driver connects only to the nodes of its own datacenter. Every server there picks the same one. */
  #timeOfFirstNode(): Promise<number> {
    const live = this.client.hosts
      .values()
      .filter((host) => host.isUp() && host.datacenter === this.#datacenter);
    return this.time(live.sort((a, b) => compareText(a.hostId.toString(), b.hostId.toString()))[0]);
  }
}

function unavailable(cause: unknown): never {
  throw new StoreUnavailable(`Cassandra failed: ${causeOf(cause)}`, { cause });
}

function causeOf(error: unknown): string {
  const byHost = Object.entries((error as { innerErrors?: object }).innerErrors ?? {});
  return (
    byHost.map(([host, cause]) => `${host}: ${messageOf(cause ?? "it is down")}`).join("; ") ||
    messageOf(error)
  );
}
