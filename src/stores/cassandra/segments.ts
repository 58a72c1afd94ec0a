import { LRUCache } from "lru-cache";
import type { Mutation, RowKey, Table } from "../../core/store.ts";
import { bytesOf } from "../network.ts";

/**
 * A partition that can grow for ever is split into segments, which are Cassandra's partitions. A segment is named by
 * a prefix of its keys, and these are the lengths of the prefixes. Where keys begin with a time, a prefix of 3 digits
 * spans 33 days, one of 4 a day, one of 5 half an hour and one of 6 a minute.
 */
const PREFIX_LENGTHS: Partial<Record<Table, number[]>> = {
  events: [3, 4, 5, 6],
  nodes: [5],
  work: [6],
  timers: [5],
  failures: [5],
  changes: [6],
  members: [3],
  erasures: [4],
  audit: [4],
};

/**
 * The only segment of a partition that is not split. In a split partition, this segment lists the names of the
 * others.
 */
export const HOME = "";

/** Once a server has written this much to a segment, it goes on in segments with longer prefixes. */
const FULL_BYTES = 16 * 2 ** 20;
const BYTES_PER_ROW = 500;
const REMEMBERED_SEGMENTS = 400_000;

export function isSplit(table: Table): boolean {
  return table in PREFIX_LENGTHS;
}

/**
 * Every segment that the row could be in. Each row of `seen` has a segment of its own, since that table is never
 * scanned.
 */
export function segmentsOf({ table, key }: Pick<RowKey, "table" | "key">): string[] {
  if (table === "seen") return [key];
  return [...new Set(PREFIX_LENGTHS[table]?.map((length) => key.slice(0, length)) ?? [HOME])];
}

/** The first key after all those that begin with the segment's name, which is ASCII. */
export function endOf(segment: string): string | undefined {
  if (segment === HOME) return undefined;
  return segment.slice(0, -1) + String.fromCharCode(segment.charCodeAt(segment.length - 1) + 1);
}

/** The segments that this server has recently listed in `HOME`, and how many bytes it has written to each. */
export class KnownSegments {
  readonly #bytes = new LRUCache<string, number>({ max: REMEMBERED_SEGMENTS });

  /** The coarsest segment that has room for the row. */
  choose(row: Mutation): { segment: string; isListed: boolean } {
    const segments = segmentsOf(row);
    const segment =
      segments.find((each) => (this.#bytesIn(row, each) ?? 0) < FULL_BYTES) ?? (segments.at(-1) as string);
    return { segment, isListed: this.#bytesIn(row, segment) !== undefined };
  }

  /** Call it once the row, and the listing of its segment, are written. */
  note(row: Mutation, segment: string): void {
    this.#bytes.set(nameOf(row, segment), (this.#bytesIn(row, segment) ?? 0) + bytesOf(row) + BYTES_PER_ROW);
  }

  forget(partition: Omit<RowKey, "key">, segment: string): void {
    this.#bytes.delete(nameOf(partition, segment));
  }

  #bytesIn(row: RowKey, segment: string): number | undefined {
    return this.#bytes.get(nameOf(row, segment));
  }
}

function nameOf({ table, partition }: Omit<RowKey, "key">, segment: string): string {
  return [table, partition, segment].join("\0");
}
