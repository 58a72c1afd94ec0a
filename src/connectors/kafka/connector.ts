import type { ConnectionOptions } from "node:tls";
import type { KafkaSettings } from "../../core/config/kafka-settings.ts";
import type { Engine, FeedChange, StitchedEvent } from "../../engine/engine.ts";
import { segmentMessageOf } from "../../protocols/segment-record.ts";
import { Clients } from "./clients.ts";
import { KafkaConsumer } from "./consumer.ts";
import { type Lag, LagGauge } from "./lag.ts";
import { KafkaProducer, type KeyedRecord } from "./producer.ts";

const SEND_GRACE_MS = 3000;

/** All that one server does with Kafka. Nothing connects until it is needed. */
export class KafkaConnector {
  readonly #producer: KafkaProducer;
  readonly #clients: Clients;
  readonly #topics: string[];
  readonly #gauge: LagGauge;
  #consumer: KafkaConsumer | undefined;

  constructor(settings: KafkaSettings, tls: ConnectionOptions | undefined) {
    this.#clients = new Clients(settings, tls);
    this.#topics = settings.consume?.map(({ topic }) => topic) ?? [];
    this.#gauge = new LagGauge(this.#clients, this.#topics);
    this.#producer = new KafkaProducer(this.#clients);
  }

  consumeInto(engine: Engine, report: (error: unknown) => void): void {
    if (this.#topics.length > 0)
      this.#consumer = new KafkaConsumer(this.#clients, this.#topics, engine, report);
  }

  publishEvents(topic: string, events: StitchedEvent[]): Promise<void> {
    return this.#producer.send(topic, events.map(recordOf));
  }

  publishChanges(topic: string, changes: FeedChange[]): Promise<void> {
    return this.#producer.send(
      topic,
      changes.map((change) => ({ key: change.profile, value: JSON.stringify(change) })),
    );
  }

  async status(): Promise<Lag> {
    const lag = await this.#gauge.read();
    return { ...lag, error: this.#consumer?.fault ?? this.#producer.fault ?? lag.error };
  }

  /** Call this before the engine stops. The engine waits for its sends, so the producer closes a little later. */
  async stop(): Promise<void> {
    setTimeout(() => this.#producer.close(), SEND_GRACE_MS).unref();
    await this.#consumer?.stop();
  }

  async close(): Promise<void> {
    await Promise.all([this.#producer.close(), this.#gauge.close()]);
  }
}

function recordOf({ profileId, event }: StitchedEvent): KeyedRecord {
  return { key: profileId ?? event.anchor ?? "", value: JSON.stringify(segmentMessageOf(event, profileId)) };
}
