import { type Range, type RowKey, type Store, scanPages } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Delivery } from "./deliveries.ts";
import { sequenceIdAt } from "./sequence-ids.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

// The `failures` table lists each delivery from its first failed attempt until it is closed, oldest first.

const FAILURES: Range = { table: "failures", partition: "all" };
const PAGE_ROWS = 1000;

export interface FailedDelivery {
  id: string;
  action: string;
  profile: string;
  state: "failed" | "retrying";
  attempts: number;
  error: string;
  createdAt: string;
  nextAttemptAt: string | null;
}

export function failureRow(id: string, { createdAt }: Delivery): RowKey {
  return { ...FAILURES, key: sequenceIdAt(createdAt) + id };
}

export function saveFailure(transaction: ShardTransaction, id: string, delivery: Delivery): void {
  const { action, profile, createdAt, attempts, due, isGivenUp, error } = delivery;
  const failure: FailedDelivery = {
    id,
    action,
    profile,
    state: isGivenUp ? "failed" : "retrying",
    attempts,
    error: error ?? "",
    createdAt: isoTime(createdAt),
    nextAttemptAt: isGivenUp ? null : isoTime(due),
  };
  transaction.set(failureRow(id, delivery), JSON.stringify(failure));
}

export function deleteFailure(transaction: ShardTransaction, id: string, delivery: Delivery): void {
  transaction.set(failureRow(id, delivery), undefined);
}

/** Oldest first, each with the cursor that goes on after it. */
export async function* failurePages(
  store: Store,
  after: string | undefined,
): AsyncGenerator<{ cursor: string; failure: FailedDelivery }[]> {
  for await (const rows of scanPages(store, { ...FAILURES, after }, PAGE_ROWS))
    yield rows.map(({ key, value }) => ({ cursor: key, failure: JSON.parse(value) }));
}
