import type { Consumer } from "@platformatic/kafka";
import { type Clients, closeClient, STEP_TIMEOUT_MS } from "./clients.ts";
import { within } from "./deadline.ts";
import { explain } from "./faults.ts";
import { logStarts } from "./fetcher.ts";

/** The status of a server must not wait for a broker that is down. */
const PATIENCE_MS = 1500;

export interface Lag {
  /** Offsets that the group has yet to commit. Null if the brokers did not say. */
  lag: number | null;
  /** The same, by topic. */
  topics?: Record<string, number>;
  error?: string;
}

/** Asks the brokers how far behind the whole group is, without joining it. */
export class LagGauge {
  readonly #clients: Clients;
  readonly #topics: string[];
  #client: Consumer | undefined;
  #measuring: Promise<Lag> | undefined;

  constructor(clients: Clients, topics: string[]) {
    this.#clients = clients;
    this.#topics = topics;
  }

  async read(): Promise<Lag> {
    if (this.#topics.length === 0) return { lag: 0 };
    this.#measuring ??= this.#measure().finally(() => {
      this.#measuring = undefined;
    });
    try {
      return await within(PATIENCE_MS, this.#measuring);
    } catch (error) {
      return { lag: null, error: `Cannot read the lag from Kafka: ${explain(error)}` };
    }
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    if (client) await closeClient(client);
  }

  async #measure(): Promise<Lag> {
    this.#client ??= this.#clients.consumer();
    try {
      const lags = await within(STEP_TIMEOUT_MS, lagByTopic(this.#client, this.#topics));
      return { lag: lags.reduce((total, [, lag]) => total + lag, 0), topics: Object.fromEntries(lags) };
    } catch (error) {
      await this.close();
      throw error;
    }
  }
}

async function lagByTopic(client: Consumer, topics: string[]): Promise<[string, number][]> {
  const metadata = await client.metadata({ topics, forceUpdate: true });
  const all = [...metadata.topics].map(([topic, { partitions }]) => ({
    topic,
    partitions: [...partitions.keys()],
  }));
  // The offsets are read before the logs' ends, so an offset past the end can only mean that the log was truncated.
  const committed = await client.listCommittedOffsets({ topics: all });
  const [starts, ends] = await Promise.all([logStarts(client, topics), client.listOffsets({ topics })]);
  return all.map(({ topic, partitions }) => {
    const lags = partitions.map((partition) => {
      const offsetIn = (offsets: Map<string, bigint[]>): number =>
        Number(offsets.get(topic)?.[partition] ?? 0);
      const [start, next, end] = [offsetIn(starts), offsetIn(committed), offsetIn(ends)];
      return Math.max(0, end - (next < start || next > end ? start : next));
    });
    return [topic, lags.reduce((total, lag) => total + lag, 0)];
  });
}
