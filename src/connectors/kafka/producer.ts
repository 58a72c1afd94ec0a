import { ProduceAcks, type Producer } from "@platformatic/kafka";
import { groupsWeighing } from "../../util/groups.ts";
import { type Clients, closeClient, STEP_TIMEOUT_MS } from "./clients.ts";
import { within } from "./deadline.ts";
import { brokerSaid, explain, PublishingFailed } from "./faults.ts";

/** By default, a broker accepts batches of up to 1,048,588 bytes. */
const BATCH_BYTES = 1_000_000;
const RECORD_OVERHEAD_BYTES = 32;

export interface KeyedRecord {
  key: string;
  value: string;
}

interface Message {
  topic: string;
  key: Buffer;
  value: Buffer;
}

export class KafkaProducer {
  readonly #clients: Clients;
  /** The batch size for each topic whose broker has refused the usual size. */
  readonly #batchBytes = new Map<string, number>();
  /** The latest fault for each topic, kept until a send to that topic succeeds. */
  readonly #faults = new Map<string, string>();
  #client: Producer | undefined;
  #isClosed = false;

  constructor(clients: Clients) {
    this.#clients = clients;
  }

  /** Why this server is not publishing. */
  get fault(): string | undefined {
    return [...this.#faults.values()][0];
  }

  /** Resolves once all in-sync replicas have the records. If it rejects, some may have been written. */
  async send(topic: string, records: KeyedRecord[]): Promise<void> {
    if (this.#isClosed) throw new PublishingFailed(`Cannot publish to ${topic}: the server is stopping.`);
    const messages = records.map(({ key, value }) => ({
      topic,
      key: Buffer.from(key),
      value: Buffer.from(value),
    }));
    this.#client ??= this.#clients.producer();
    const client = this.#client;
    try {
      await this.#sendInBatches(client, topic, messages);
      this.#faults.delete(topic);
    } catch (error) {
      if (this.#client === client) this.#client = undefined;
      await closeClient(client);
      const cause = isTooLarge(error)
        ? "one record is over the topic's max.message.bytes. Raise it."
        : explain(error);
      const fault = `Cannot publish to ${topic} in Kafka: ${cause}`;
      this.#faults.set(topic, fault);
      throw new PublishingFailed(fault);
    }
  }

  /** Closes the producer. Sends that are under way fail. */
  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#client) await closeClient(this.#client);
  }

  async #sendInBatches(client: Producer, topic: string, all: Message[]): Promise<void> {
    const batches = groupsWeighing(all, this.#batchBytes.get(topic) ?? BATCH_BYTES, bytesOf);
    for (const [index, messages] of batches.entries()) {
      try {
        await within(STEP_TIMEOUT_MS, client.send({ messages, acks: ProduceAcks.ALL }));
      } catch (error) {
        if (!isTooLarge(error) || messages.length === 1) throw error;
        this.#batchBytes.set(topic, messages.reduce((bytes, message) => bytes + bytesOf(message), 0) / 2);
        return this.#sendInBatches(client, topic, batches.slice(index).flat());
      }
    }
  }
}

function bytesOf({ key, value }: Message): number {
  return key.length + value.length + RECORD_OVERHEAD_BYTES;
}

function isTooLarge(error: unknown): boolean {
  return brokerSaid(error, "MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE");
}
