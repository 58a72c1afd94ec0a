import { type fetchV12, IS_CONTROL, IS_TRANSACTIONAL } from "@platformatic/kafka";

export interface Entry {
  /** Where reading goes on after it. */
  nextOffset: bigint;
  /** Null if there is nothing to store: a tombstone, a transaction's marker, an aborted batch or a gap. */
  value: Buffer | null;
}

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
      for (const { offsetDelta, value } of batch.records) {
        const nextOffset = batch.firstOffset + BigInt(offsetDelta + 1);
        // The broker sends whole batches, so the first may begin before the offset.
        if (nextOffset > offset) entries.push({ nextOffset, value });
      }
    }
    if (end > (entries.at(-1)?.nextOffset ?? offset)) entries.push({ nextOffset: end, value: null });
  }
  return entries;
}
