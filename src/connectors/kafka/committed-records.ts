import { type fetchV12, IS_CONTROL, IS_TRANSACTIONAL } from "@platformatic/kafka";

export interface Entry {
  /** The offset at which reading continues after this record. */
  nextOffset: bigint;
  /** Null if there is nothing to store: a tombstone, a transaction's marker, an aborted batch or a gap. */
  value: Buffer | null;
  /** The record's Kafka timestamp in milliseconds, if it has one. */
  timestamp?: number | undefined;
}

/** This bit of a batch's attributes says that the broker's time, in `maxTimestamp`, stands for all of its records. */
const HAS_LOG_APPEND_TIME = 0b1000;

type Fetched = Pick<fetchV12.FetchResponsePartition, "records" | "abortedTransactions">;

/** One partition's records from `offset` on, less those of aborted transactions. */
export function committedRecords({ records = [], abortedTransactions }: Fetched, offset: bigint): Entry[] {
  const entries: Entry[] = [];
  const ahead = abortedTransactions.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  for (const batch of records) {
    const end = batch.firstOffset + BigInt(batch.lastOffsetDelta + 1);
    for (let next = ahead.at(-1); next && next.firstOffset < end; next = ahead.at(-1)) {
      aborting.add(next.producerId);
      ahead.pop();
    }
    if (batch.attributes & IS_CONTROL) {
      aborting.delete(batch.producerId);
    } else if (!(batch.attributes & IS_TRANSACTIONAL && aborting.has(batch.producerId))) {
      for (const { offsetDelta, timestampDelta, value } of batch.records) {
        const nextOffset = batch.firstOffset + BigInt(offsetDelta + 1);
        const stamp =
          batch.attributes & HAS_LOG_APPEND_TIME ? batch.maxTimestamp : batch.firstTimestamp + timestampDelta;
        const timestamp = stamp < 0n ? undefined : Number(stamp);
        // The broker sends whole batches, so the first may begin before the offset.
        if (nextOffset > offset) entries.push({ nextOffset, value, timestamp });
      }
    }
    if (end > (entries.at(-1)?.nextOffset ?? offset)) entries.push({ nextOffset: end, value: null });
  }
  return entries;
}
