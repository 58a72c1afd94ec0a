import type { Mutation, Range } from "../../core/store.ts";
import { groupBy, groupsWeighing, mapAtMost } from "../../util/groups.ts";
import { bytesOf, countWritten } from "../network.ts";
import { type Reader, within } from "./reader.ts";
import { HOME, isSplit, KnownSegments, segmentsOf } from "./segments.ts";
import type { Session, Statement } from "./session.ts";

const PARALLEL_BATCHES = 128;
/** Cassandra warns of a batch that spans partitions above 5 KiB, or above 10 of them. */
const MIXED_BATCH_BYTES = 4800;
const MIXED_BATCH_PARTITIONS = 10;
/** A batch for one partition is one mutation, and may be far larger. */
const PARTITION_BATCH_BYTES = 256 * 2 ** 10;
const OVERHEAD_BYTES = 80;
const DROPPED_TOGETHER = 256;

interface Placed {
  row: Mutation;
  segment: string;
}

/** Rows for one of Cassandra's partitions. */
interface Share {
  rows: Placed[];
  bytes: number;
}

export class Writer {
  readonly #session: Session;
  readonly #reader: Reader;
  readonly #known = new KnownSegments();

  constructor(session: Session, reader: Reader) {
    this.#session = session;
    this.#reader = reader;
  }

  async write(mutations: Mutation[]): Promise<void> {
    const placed: Placed[] = [];
    const inSegments: Placed[] = [];
    const isRewrite = (row: Mutation): boolean => Boolean(row.isRewrite) && row.value !== undefined;
    await mapAtMost(mutations.filter(isRewrite), PARALLEL_BATCHES, async (row) => {
      for (const segment of await this.#reader.segmentsHolding(row)) placed.push({ row, segment });
    });
    for (const row of mutations) {
      if (isRewrite(row)) continue;
      if (row.value === undefined || !isSplit(row.table)) {
        for (const segment of segmentsOf(row)) placed.push({ row, segment });
        continue;
      }
      const { segment, isListed } = this.#known.choose(row);
      inSegments.push({ row, segment });
      placed.push({ row, segment });
      const { table, partition } = row;
      if (!isListed) placed.push({ row: { table, partition, key: segment, value: "" }, segment: HOME });
    }
    countWritten(
      this.#session.usage,
      placed.map(({ row }) => row),
    );
    await mapAtMost(this.#inBatches(placed), PARALLEL_BATCHES, (batch) =>
      this.#session.change(batch.map((each) => this.#statementFor(each))),
    );
    for (const { row, segment } of inSegments) this.#known.note(row, segment);
  }

  async deleteRange(range: Range): Promise<void> {
    const { table, after, before } = range;
    if (!isSplit(table)) return this.#deleteIn(range, HOME);
    const edges = [after, before].flatMap((key) => (key ? segmentsOf({ table, key }) : []));
    for (const segment of new Set(edges)) await this.#deleteIn(range, segment);

    for (let from = after, hasMore = true; hasMore; ) {
      const listed = await this.#reader.listed({ ...range, after: from }, DROPPED_TOGETHER);
      const inside = listed.filter((segment) => !edges.includes(segment));
      await mapAtMost(inside, PARALLEL_BATCHES, (segment) =>
        this.#deleteIn({ table, partition: range.partition }, segment),
      );
      if (before !== undefined) for (const segment of inside) this.#known.forget(range, segment);
      from = listed.at(-1);
      hasMore = listed.length === DROPPED_TOGETHER;
    }
    // Only segments that lie wholly before the range's end are removed from the list. Other servers remember that
    // they have listed a current segment, and would not list it again.
    const [current] = before ? segmentsOf({ table, key: before }) : [];
    if (current) await this.#deleteIn({ ...range, before: current }, HOME);
  }

  async #deleteIn(range: Range, segment: string): Promise<void> {
    const { query, params } = within(range);
    await this.#session.change([
      {
        query: `DELETE FROM "${this.#session.keyspace}".${range.table} WHERE part = ? AND segment = ?${query}`,
        params: [range.partition, segment, ...params],
      },
    ]);
  }

  /** A request costs more than a row, so small rows that go to the same nodes travel together. */
  #inBatches(placed: Placed[]): Placed[][] {
    const shares = [
      ...groupBy(placed, ({ row, segment }) => `${row.table} ${segment}\0${row.partition}`).values(),
    ]
      .flatMap((rows) => groupsWeighing(rows, PARTITION_BATCH_BYTES, sizeOf))
      .map((rows): Share => ({ rows, bytes: rows.reduce((total, each) => total + sizeOf(each), 0) }));
    const byReplicas = groupBy(shares, ({ rows }) => {
      const { row, segment } = rows[0] as Placed;
      return this.#session.replicasOf(row.partition, segment);
    });
    const weightOf = ({ bytes }: Share): number =>
      Math.max(bytes, MIXED_BATCH_BYTES / MIXED_BATCH_PARTITIONS);
    return [...byReplicas.values()]
      .flatMap((neighbours) => groupsWeighing(neighbours, MIXED_BATCH_BYTES, weightOf))
      .map((batch) => batch.flatMap(({ rows }) => rows));
  }

  #statementFor({ row, segment }: Placed): Statement {
    const { table, partition, key, value, ttlSeconds = 0, version } = row;
    const name = `"${this.#session.keyspace}".${table}`;
    const where = "WHERE part = ? AND segment = ? AND key = ?";
    const [using, amount] =
      version === undefined ? ["USING TTL ?", ttlSeconds] : ["USING TIMESTAMP ?", version];
    if (value !== undefined)
      return {
        query: `UPDATE ${name} ${using} SET value = ? ${where}`,
        params: [amount, value, partition, segment, key],
      };
    return version === undefined
      ? { query: `DELETE FROM ${name} ${where}`, params: [partition, segment, key] }
      : { query: `DELETE FROM ${name} ${using} ${where}`, params: [amount, partition, segment, key] };
  }
}

function sizeOf({ row }: Placed): number {
  return bytesOf(row) + OVERHEAD_BYTES;
}
