import { BACKED_UP, type Mutation, type PartitionRow, type RowKey, type Store } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import type { Delivery } from "./deliveries.ts";
import { namesAmongFirings } from "./entity-table.ts";
import type { Erasure } from "./erasures.ts";
import { decodeErasure } from "./erasures.ts";
import { EventRow, holdsEvents } from "./event-table.ts";
import { backUpDeliveries } from "./restored-deliveries.ts";
import type { SequenceId } from "./sequence-ids.ts";
import { STATEMENTS_KEY, statementsAmong } from "./statements.ts";
import { backUpSyncRecords, restoredSyncRecords } from "./sync-records.ts";

// A backup holds the rows that cannot be derived, mostly just as they are stored.

export type BackedUpRow = [table: (typeof BACKED_UP)[number], partition: string, key: string, value: string];

export interface BackupPlan {
  /** The erasures up to this one were wholly done before the backup began, so it holds nothing that they cover. */
  purgedThrough: SequenceId;
  /** Runs after the firings have been read, and before the deliveries are. */
  beforeDeliveries(): Promise<void>;
  includesDelivery(delivery: Delivery): boolean;
}

/** Reads all the rows of a backup, a page at a time. */
export async function* readBackupRows(store: Store, plan: BackupPlan): AsyncGenerator<BackedUpRow[]> {
  for (const table of BACKED_UP) {
    if (table === "deliveries") await plan.beforeDeliveries();
    const pages =
      table === "deliveries"
        ? backUpDeliveries(store, plan.includesDelivery)
        : table === "members"
          ? backUpSyncRecords(store)
          : store.walk(table);
    for await (const page of pages) {
      yield (table === "events" ? page.filter(holdsEvents) : page).map(({ partition, key, value }) => {
        const isPurged = table === "erasures" && key <= plan.purgedThrough;
        return [table, partition, key, isPurged ? JSON.stringify({ ...JSON.parse(value), isPurged }) : value];
      });
    }
  }
}

/** Some rows of a backup, by what a restore does with them. */
export interface RestoredRows {
  events: EventRow[];
  links: PartitionRow[];
  statements: ReturnType<typeof statementsAmong>;
  syncRecords: ReturnType<typeof restoredSyncRecords>;
  firings: PartitionRow[];
  erasures: Erasure[];
  /** These are stored unchanged. */
  verbatim: Mutation[];
}

export function splitBackupRows(rows: BackedUpRow[]): RestoredRows {
  const byTable = groupBy(rows, ([table]) => table);
  const rowsOf = (table: BackedUpRow[0]): (RowKey & PartitionRow)[] =>
    (byTable.get(table) ?? []).map(([, partition, key, value]) => ({ table, partition, key, value }));
  return {
    events: rowsOf("events").map(EventRow.fromDump),
    links: rowsOf("links").filter(({ key }) => key !== STATEMENTS_KEY),
    statements: statementsAmong(rowsOf("links")),
    syncRecords: restoredSyncRecords(rowsOf("members")),
    firings: rowsOf("firings"),
    erasures: rowsOf("erasures").map((row) => decodeErasure(row).erasure),
    verbatim: [...rowsOf("deliveries"), ...rowsOf("audit"), ...namesAmongFirings(rowsOf("firings"))],
  };
}
