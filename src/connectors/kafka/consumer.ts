import type { Config } from "../../core/config/config.ts";
import type { Engine, PreparedEvents } from "../../engine/engine.ts";
import { groupsWeighing } from "../../util/groups.ts";
import { pause } from "../../util/sleep.ts";
import { arrivalsIn } from "./arrivals.ts";
import type { Clients } from "./clients.ts";
import { within } from "./deadline.ts";
import { ConsumingFailed, explain } from "./faults.ts";
import type { Fetched } from "./fetcher.ts";
import { Member } from "./member.ts";

const BATCH_BYTES = 4 * 2 ** 20;
/** Each record counts as this much more than its size, so a batch has at most 8,192 records however small they are. */
const RECORD_OVERHEAD_BYTES = 512;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
const STORE_RETRY_MS = 1000;
const STOP_GRACE_MS = 2000;
/** An event is dated when it is prepared, and retention relies on its being stored soon after. */
const FRESH_MS = 10_000;

interface Batch {
  records: Fetched[];
  /** Only the encoded events wait for the store, since the garbage collector would have to copy the parsed ones. */
  prepared: PreparedEvents;
  config: Config;
  preparedAt: number;
}

/** Feeds topics to the engine. An offset is committed only when every record before it is in the store. */
export class KafkaConsumer {
  /** Why this server is not consuming. */
  fault: string | undefined;
  readonly #clients: Clients;
  readonly #topics: string[];
  readonly #engine: Engine;
  readonly #report: (error: unknown) => void;
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  #member: Member | undefined;
  #retryMs = FIRST_RETRY_MS;

  constructor(clients: Clients, topics: string[], engine: Engine, report: (error: unknown) => void) {
    this.#clients = clients;
    this.#topics = topics;
    this.#engine = engine;
    this.#report = report;
    this.#running = this.#run();
  }

  /** Commits the batch under way, unless that takes long, and leaves the group. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await within(STOP_GRACE_MS, this.#running).catch(() => this.#member?.leave());
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const member = new Member(this.#clients, this.#topics, this.#report);
      this.#member = member;
      try {
        await this.#consume(member);
      } catch (error) {
        this.fault = `Cannot consume ${this.#topics.join(", ")} from Kafka: ${explain(error)}`;
        if (!signal.aborted) this.#report(new ConsumingFailed(this.fault));
      }
      await member.leave();
      await pause(this.#retryMs, signal);
      this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
    }
  }

  /**
   * Works on three batches at once: it fetches and prepares one, stores the one before, and commits the one before that.
   */
  async #consume(member: Member): Promise<void> {
    const { signal } = this.#stopping;
    let storing = Promise.resolve();
    let committing = Promise.resolve();
    const storeAndCommit = async (batch: Batch): Promise<void> => {
      if (!(await this.#store(batch))) return;
      await committing;
      committing = member.commit(batch.records);
    };
    try {
      while (!signal.aborted) {
        const fetched = await member.fetch();
        if (!fetched) return;
        this.fault = undefined;
        this.#retryMs = FIRST_RETRY_MS;
        for (const records of groupsWeighing(fetched, BATCH_BYTES, weightOf)) {
          const batch = await this.#prepare(records);
          await storing;
          if (signal.aborted) return;
          storing = storeAndCommit(batch);
        }
      }
    } finally {
      await storing;
      await committing;
    }
  }

  async #prepare(records: Fetched[]): Promise<Batch> {
    const { ingest, config, clock } = this.#engine;
    const now = clock();
    return {
      records,
      config,
      preparedAt: now,
      prepared: await ingest.prepare(arrivalsIn(records, config, now), now),
    };
  }

  /**
   * Stores the events, and retries while the store is down, without leaving the group. Gives false if the server stops
   * first.
   */
  async #store(batch: Batch): Promise<boolean> {
    const { signal } = this.#stopping;
    const { config, clock } = this.#engine;
    // A reload, a long wait or a failed attempt leaves the prepared events out of date.
    let isFresh = batch.config === config && clock() - batch.preparedAt < FRESH_MS;
    while (!signal.aborted) {
      try {
        const { prepared } = isFresh ? batch : await this.#prepare(batch.records);
        await this.#engine.ingest.store(prepared);
        return true;
      } catch (error) {
        isFresh = false;
        this.#report(error);
        await pause(STORE_RETRY_MS, signal);
      }
    }
    return false;
  }
}

function weightOf({ value }: Fetched): number {
  return (value?.length ?? 0) + RECORD_OVERHEAD_BYTES;
}
