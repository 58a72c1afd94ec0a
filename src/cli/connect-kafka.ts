import type { Answers } from "../api/answers.ts";
import type { Config } from "../core/config/config.ts";
import type { Engine, Sinks } from "../engine/engine.ts";
import type { Report } from "../server/monitoring/fault-log.ts";
import type { Role } from "../server/roles.ts";
import { readTlsFiles } from "./tls-files.ts";

/** What a server does with Kafka, which depends on its roles. */
export interface KafkaLink {
  /** Where a worker publishes events and changes. */
  sinks: Sinks;
  start(engine: Engine): void;
  /** What Kafka adds to the server's status. */
  status(): Promise<Pick<Answers["Status"], "kafka">>;
  /** Call this before the engine stops. */
  stop(): Promise<void>;
  /** Call this after the engine has stopped. */
  close(): Promise<void>;
}

const NO_KAFKA: KafkaLink = {
  sinks: {},
  start() {},
  status: async () => ({}),
  async stop() {},
  async close() {},
};

/** This does not wait for a broker, so a broker that is down does not delay the server's start. */
export async function connectKafka({ kafka }: Config, roles: Role[], report: Report): Promise<KafkaLink> {
  if (!kafka) return NO_KAFKA;
  const { KafkaConnector } = await import("../connectors/kafka/connector.ts");
  const connector = new KafkaConnector(kafka, readTlsFiles(kafka.tls));
  const { events, changes } = (roles.includes("worker") && kafka.publish) || {};
  return {
    sinks: {
      sendEvents: events ? (stitched) => connector.publishEvents(events, stitched) : undefined,
      sendChanges: changes ? (feed) => connector.publishChanges(changes, feed) : undefined,
    },
    start(engine) {
      if (roles.includes("collector")) connector.consumeInto(engine, report);
    },
    status: async () => ({ kafka: await connector.status() }),
    stop: () => connector.stop(),
    close: () => connector.close(),
  };
}
