import type { Consumer, GroupAssignment } from "@platformatic/kafka";
import { type Clients, closeClient, STEP_TIMEOUT_MS } from "./clients.ts";
import { within } from "./deadline.ts";
import { brokerSaid } from "./faults.ts";
import { type Fetched, Fetcher } from "./fetcher.ts";

/** One membership of the consumer group. It ends at the first failure, and the consumer then makes a new one. */
export class Member {
  readonly #group: Consumer;
  /** This client has its own connections, so that a heartbeat never waits behind a fetch. */
  readonly #reader: Consumer;
  readonly #topics: string[];
  readonly #report: (error: unknown) => void;
  #share: { assigned: GroupAssignment[] | null; fetcher: Fetcher } | undefined;
  /** The topics' ids and sizes on joining. */
  #layout: string | undefined;
  #failure: unknown;

  constructor(clients: Clients, topics: string[], report: (error: unknown) => void) {
    this.#group = clients.consumer();
    this.#reader = clients.consumer();
    this.#topics = topics;
    this.#report = report;
    this.#group.topics.trackAll(...topics);
    this.#group.on("error", (error) => this.#fail(error));
    this.#group.on("consumer:heartbeat:error", ({ error }) => this.#fail(error));
  }

  /**
   * The next records of this member's partitions, or undefined if it should leave.
   * After a rebalance, whatever was not committed comes again.
   */
  fetch(): Promise<Fetched[] | undefined> {
    return within(STEP_TIMEOUT_MS, this.#fetch());
  }

  /** Commits the records' offsets. Call it in the order of fetching. It ignores records from before a rebalance. */
  async commit(records: Fetched[]): Promise<void> {
    const share = this.#share;
    if (share?.assigned !== this.#group.assignments) return;
    const ends = new Map(records.map(({ cursor, nextOffset }) => [cursor, nextOffset]));
    const offsets = [...ends]
      .filter(([cursor]) => share.fetcher.owns(cursor))
      .map(([{ topic, partition }, offset]) => ({ topic, partition, offset, leaderEpoch: -1 }));
    if (offsets.length === 0) return;
    try {
      await within(STEP_TIMEOUT_MS, this.#group.commit({ offsets }));
    } catch (error) {
      // The next heartbeat gets the same error, and joins the group again.
      if (!brokerSaid(error, "REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"))
        this.#fail(error);
    }
  }

  async leave(): Promise<void> {
    await Promise.all([closeClient(this.#group), closeClient(this.#reader)]);
  }

  async #fetch(): Promise<Fetched[] | undefined> {
    if (this.#failure) throw this.#failure;
    const layout = await this.#readLayout();
    if (this.#layout === undefined) await this.#group.joinGroup({});
    this.#layout ??= layout;
    // The broker does not rebalance when a topic gains partitions, so this member leaves and a new one joins.
    if (layout !== this.#layout) return undefined;
    const assigned = this.#group.assignments;
    if (this.#share?.assigned !== assigned) {
      // Another member may have been given other topics, and shared those out.
      const known = (assigned ?? []).filter(({ topic }) => this.#topics.includes(topic));
      this.#share = { assigned, fetcher: await Fetcher.open(this.#reader, known, this.#report) };
    }
    return this.#share.fetcher.next();
  }

  async #readLayout(): Promise<string> {
    const { topics } = await this.#reader.metadata({ topics: this.#topics });
    return [...topics.values()]
      .map(({ id, partitionsCount }) => `${id}:${partitionsCount}`)
      .sort()
      .join();
  }

  #fail(error: unknown): void {
    this.#failure ??= error;
  }
}
