import { isIP } from "node:net";
import type { ConnectionOptions } from "node:tls";
import {
  type BaseOptions,
  type Broker,
  type Connection,
  type ConnectionPool,
  Consumer,
  compatibilityPartitioner,
  compressionsAlgorithms,
  NetworkError,
  Producer,
  type SASLMechanismValue,
} from "@platformatic/kafka";
import type { KafkaSettings } from "../../core/config/kafka-settings.ts";
import { UserError } from "../../core/errors.ts";
import { within } from "./deadline.ts";
import { NO_ZSTD } from "./faults.ts";
import { snappyBlocks } from "./java-snappy.ts";

/** How long the partitions of a server that has died go unread. */
const SESSION_TIMEOUT_MS = 10_000;
const HEARTBEAT_MS = 1000;
const REBALANCE_TIMEOUT_MS = 20_000;
const REPLICATION_TIMEOUT_MS = 15_000;
const REQUEST_TIMEOUT_MS = 30_000;
const GOODBYE_MS = 1000;

/**
 * The time limit for one step, which may make several requests. The client can lose a callback, and would then stall
 * silently.
 */
export const STEP_TIMEOUT_MS = 2 * REQUEST_TIMEOUT_MS;

// The client's snappy codec reads only a bare block, and no option replaces a codec.
const { decompressSync } = compressionsAlgorithms.snappy;
Object.assign(compressionsAlgorithms.snappy, {
  decompressSync: (data: Buffer): Buffer => Buffer.concat(snappyBlocks(data).map(decompressSync)),
});

type Client = Consumer | Producer;

/** Makes Kafka clients. They do not retry: the caller closes a client that has failed, and makes another. */
export class Clients {
  readonly #settings: KafkaSettings;
  readonly #options: BaseOptions;

  constructor(settings: KafkaSettings, tls: ConnectionOptions | undefined) {
    const { brokers, sasl, compression } = settings;
    if (!compressionsAlgorithms[compression].available) throw new UserError(`kafka.compression: ${NO_ZSTD}`);
    const bootstrapBrokers = brokers.map(brokerAt);
    this.#settings = settings;
    this.#options = {
      clientId: "backstitch",
      bootstrapBrokers,
      retries: 0,
      timeout: REPLICATION_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      tls,
      // Hosted clusters route by the TLS server name, which must not be an IP address.
      tlsServerName: tls && (tls.servername ?? bootstrapBrokers.every(({ host }) => !isIP(host))),
      sasl: sasl && { ...sasl, mechanism: sasl.mechanism.toUpperCase() as SASLMechanismValue },
    };
  }

  /** The consumer is not a member of the group until it joins. */
  consumer(): Consumer {
    return guarded(
      new Consumer({
        ...this.#options,
        groupId: this.#settings.group,
        sessionTimeout: SESSION_TIMEOUT_MS,
        heartbeatInterval: HEARTBEAT_MS,
        rebalanceTimeout: REBALANCE_TIMEOUT_MS,
      }),
    );
  }

  producer(): Producer {
    return guarded(
      new Producer({
        ...this.#options,
        compression: this.#settings.compression,
        partitioner: compatibilityPartitioner,
      }),
    );
  }
}

/**
 * Closes a client, and fails its requests under way. A consumer first leaves its group, if the broker answers soon.
 * Never rejects.
 */
export async function closeClient(client: Client): Promise<void> {
  const pool: ConnectionPool = client.connections;
  const connections = [...pool];
  await within(GOODBYE_MS, client.close()).catch(() => {});
  connections.push(...pool);
  pool.close(() => {});
  for (const [, connection] of connections) connection.socket?.destroy();
}

function brokerAt(address: string): Broker {
  const [, host = address, port = 9092] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(address) ?? [];
  return { host, port: Number(port) };
}

/**
 * The client throws some errors outside any promise, which would end the process. This makes them fail the request
 * instead.
 */
function guarded<Kind extends Client>(client: Kind): Kind {
  const pool: ConnectionPool = client.connections;
  // The pool listens for only the first error of a connection.
  pool.on("connecting", ({ connection }) => connection.on("error", () => {}));
  // The client asks for a coordinator or a leader without checking that the cluster still lists it.
  const get = pool.get.bind(pool);
  pool.get = ((broker: Broker | undefined, callback: (error: Error | null, found?: Connection) => void) =>
    broker
      ? get(broker, callback)
      : callback(new NetworkError("it has left the cluster"))) as typeof pool.get;
  return client;
}
