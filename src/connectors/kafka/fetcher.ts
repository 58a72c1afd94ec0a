import {
  type Broker,
  type Consumer,
  FetchIsolationLevels,
  fetchV12,
  type GroupAssignment,
  ListOffsetTimestamps,
  protocolErrors,
  ResponseError,
} from "@platformatic/kafka";
import { groupBy } from "../../util/groups.ts";
import { pause } from "../../util/sleep.ts";
import { committedRecords, type Entry } from "./committed-records.ts";
import { brokerSaid, OffsetLost } from "./faults.ts";

/** The most compressed bytes to fetch from all brokers together. A broker still sends a larger batch whole. */
const FETCH_BYTES = 2 * 2 ** 20;
const IDLE_WAIT_MS = 250;
const ANY_EPOCH = -1;
const NO_SESSION = [0, -1] as const;

/** A partition, and how far it has been fetched. */
export interface Cursor {
  topic: string;
  partition: number;
  offset: bigint;
}

export interface Fetched extends Entry {
  cursor: Cursor;
}

/**
 * Reads the partitions of one assignment, from the group's offsets on. The client's own stream lets
 * aborted transactions through, and does not get past an offset that is out of range.
 */
export class Fetcher {
  readonly #client: Consumer;
  readonly #cursors: Cursor[];
  readonly #topics: string[];
  readonly #report: (error: unknown) => void;
  #isIdle = false;

  private constructor(client: Consumer, cursors: Cursor[], report: (error: unknown) => void) {
    this.#client = client;
    this.#cursors = cursors;
    this.#topics = [...new Set(cursors.map(({ topic }) => topic))];
    this.#report = report;
  }

  static async open(
    client: Consumer,
    assigned: GroupAssignment[],
    report: (error: unknown) => void,
  ): Promise<Fetcher> {
    if (assigned.length === 0) return new Fetcher(client, [], report);
    const committed = await client.listCommittedOffsets({ topics: assigned });
    const starts = await logStarts(
      client,
      assigned.map(({ topic }) => topic),
    );
    const cursors = assigned.flatMap(({ topic, partitions }) =>
      partitions.map((partition) => {
        const offset = committed.get(topic)?.[partition] ?? -1n;
        return { topic, partition, offset: offset < 0n ? (starts.get(topic)?.[partition] ?? 0n) : offset };
      }),
    );
    return new Fetcher(client, cursors, report);
  }

  /**
   * Fetches the next records, in order within each partition. If there are none, it gives an empty list after a short
   * wait.
   */
  async next(): Promise<Fetched[]> {
    if (this.#cursors.length === 0) return pause(IDLE_WAIT_MS).then(() => []);
    const { brokers, topics } = await this.#client.metadata({ topics: this.#topics });
    const byLeader = groupBy(this.#cursors, ({ topic, partition }) =>
      brokers.get(topics.get(topic)?.partitions[partition]?.leader ?? -1),
    );
    const maxBytes = Math.ceil(FETCH_BYTES / byLeader.size);
    const answers = await Promise.all(
      [...byLeader].map(([leader, cursors]) => this.#fetch(leader, cursors, maxBytes)),
    );
    const fetched = answers.flat();
    // While any broker has records, the fetch does not wait for the other brokers to get some.
    this.#isIdle = fetched.length === 0;
    // A broker fills its answer in the order asked, so partitions that were just served go last, for fairness.
    const served = new Set(fetched.map(({ cursor }) => cursor));
    this.#cursors.sort((a, b) => Number(served.has(a)) - Number(served.has(b)));
    return fetched;
  }

  owns(cursor: Cursor): boolean {
    return this.#cursors.includes(cursor);
  }

  async #fetch(leader: Broker | undefined, cursors: Cursor[], maxBytes: number): Promise<Fetched[]> {
    if (!leader) throw new Error(`partition ${cursors[0]?.partition} of ${cursors[0]?.topic} has no leader`);
    const connection = await this.#client.connections.get(leader);
    const topics = [...groupBy(cursors, ({ topic }) => topic)].map(([name, ofTopic]) => ({
      // This version of the request, which brokers have had since 2.7, takes a name here.
      topicId: name,
      partitions: ofTopic.map(({ partition, offset }) => ({
        partition,
        fetchOffset: offset,
        partitionMaxBytes: maxBytes,
        currentLeaderEpoch: ANY_EPOCH,
        lastFetchedEpoch: ANY_EPOCH,
      })),
    }));
    const waitMs = this.#isIdle ? IDLE_WAIT_MS : 0;
    const request = [waitMs, 1, maxBytes, FetchIsolationLevels.READ_COMMITTED, ...NO_SESSION] as const;
    try {
      const response = await fetchV12.api.async(connection, ...request, topics, [], "");
      return answersTo(cursors, response).flatMap(([cursor, answer]) =>
        advance(cursor, committedRecords(answer, cursor.offset)),
      );
    } catch (error) {
      if (!(error instanceof ResponseError && brokerSaid(error, "OFFSET_OUT_OF_RANGE"))) throw error;
      const lost = answersTo(cursors, error.response).filter(
        ([, { errorCode }]) => errorCode === protocolErrors.OFFSET_OUT_OF_RANGE?.code,
      );
      return this.#startAgain(lost.map(([cursor]) => cursor));
    }
  }

  async #startAgain(cursors: Cursor[]): Promise<Fetched[]> {
    const starts = await logStarts(this.#client, this.#topics);
    return cursors.flatMap((cursor) => {
      const { topic, partition, offset } = cursor;
      const start = starts.get(topic)?.[partition] ?? 0n;
      const cause =
        start > offset
          ? "Kafka deleted the records between before they were read"
          : "The log was cut short or made anew";
      this.#report(
        new OffsetLost(
          `Partition ${partition} of ${topic} has no offset ${offset}, so it is read from ${start}. ${cause}.`,
        ),
      );
      return advance(cursor, [{ nextOffset: start, value: null }]);
    });
  }
}

export function logStarts(client: Consumer, topics: string[]): Promise<Map<string, bigint[]>> {
  return client.listOffsets({ topics, timestamp: ListOffsetTimestamps.EARLIEST });
}

function answersTo(
  cursors: Cursor[],
  { responses }: fetchV12.FetchResponse,
): [Cursor, fetchV12.FetchResponsePartition][] {
  const byName = new Map(cursors.map((cursor) => [`${cursor.topic}:${cursor.partition}`, cursor]));
  return responses.flatMap(({ topicId: name, partitions }) =>
    partitions.map((answer): [Cursor, typeof answer] => [
      byName.get(`${name}:${answer.partitionIndex}`) as Cursor,
      answer,
    ]),
  );
}

function advance(cursor: Cursor, entries: Entry[]): Fetched[] {
  cursor.offset = entries.at(-1)?.nextOffset ?? cursor.offset;
  return entries.map(({ nextOffset, value, timestamp }) => ({ cursor, nextOffset, value, timestamp }));
}
