import type { PartitionRow, Row, Table } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import { flatKey, rowAt, tableBounds } from "../flat-keys.ts";
import type { Database } from "./database.ts";
import { compareKeys, withChanges } from "./entries.ts";
import { changesFor, type Memtable } from "./memtable.ts";
import { decodeStored, PAGED_TABLES } from "./pages.ts";
import type { RecentWrites } from "./recent-writes.ts";

/** How many of LevelDB's rows one step reads. A page or a head holds several of the table's rows. */
const STORED_ROWS = { plain: 1000, paged: 250 };
/** How many rows the memtables may add to one step. */
const MAX_ADDED_ROWS = 1000;

/** One step of a walk. It goes from after `after` up to and including `through`. Undefined is the table's edge. */
interface Step {
  table: Table;
  after: PartitionRow | undefined;
  through: PartitionRow | undefined;
  rows: PartitionRow[];
}

/** Every row of a table, in order. Each step reads afresh, so a slow walk holds on to no memtable or old file. */
export async function* walkTable(
  db: Database,
  recent: RecentWrites,
  table: Table,
): AsyncIterable<PartitionRow[]> {
  let after: PartitionRow | undefined;
  do {
    const { rows, through } = await db.read(async () => {
      const { memtables } = recent;
      const stored = await storedAfter(db, table, after);
      return withRecentChanges({ table, after, through: stored.at(-1), rows: stored }, memtables);
    });
    after = through;
    if (rows.length > 0) yield rows;
  } while (after);
}

/** The next few rows in LevelDB. There are none only at the end of the table. */
async function storedAfter(
  db: Database,
  table: Table,
  after: PartitionRow | undefined,
): Promise<PartitionRow[]> {
  const iterator = db.iterator({
    ...tableBounds(table, after && flatKey({ table, ...after })),
    fillCache: false,
  });
  try {
    if (!PAGED_TABLES.has(table))
      return (await iterator.nextv(STORED_ROWS.plain)).map(([flat, value]) => rowAt(flat, value));
    const found: PartitionRow[] = [];
    while (found.length === 0) {
      const pages = await iterator.nextv(STORED_ROWS.paged);
      if (pages.length === 0) break;
      for (const [flat, text] of pages) {
        const { partition, rows } = decodeStored(flat, text);
        for (const { key, value } of rows)
          if (partition !== after?.partition || compareKeys(key, after.key) > 0)
            found.push({ partition, key, value });
      }
    }
    return found;
  } finally {
    await iterator.close();
  }
}

/** The step as the memtables change it. It ends sooner if they add many rows. */
function withRecentChanges(step: Step, memtables: Memtable[]): Step {
  const { table, after, through } = step;
  const stored = groupBy(step.rows, ({ partition }) => partition);
  const limit = step.rows.length + MAX_ADDED_ROWS;
  const rows: PartitionRow[] = [];
  for (const partition of partitionsIn(step, [...stored.keys()], memtables)) {
    const { changes } = changesFor(memtables, {
      table,
      partition,
      after: partition === after?.partition ? after.key : undefined,
      before: partition === through?.partition ? `${through.key}\0` : undefined,
      limit: limit - rows.length,
    });
    const storedRows: Row[] = stored.get(partition) ?? [];
    for (const { key, value } of withChanges(storedRows, changes)) {
      rows.push({ partition, key, value });
      if (rows.length === limit) return { ...step, rows, through: rows.at(-1) };
    }
  }
  return { ...step, rows };
}

/** The names of the step's partitions that are in LevelDB or in any memtable, in order. */
function* partitionsIn(
  { table, after, through }: Step,
  stored: string[],
  memtables: Memtable[],
): Generator<string> {
  const lists: Iterator<string, undefined>[] = [
    stored.values(),
    ...memtables.flatMap(({ tables }) => tables.get(table)?.namesFrom(after?.partition ?? "") ?? []),
  ];
  let firsts = lists.map((list) => list.next().value);
  for (;;) {
    const [least] = firsts.toSorted();
    if (least === undefined || (through && least > through.partition)) return;
    yield least;
    firsts = firsts.map((name, index) => (name === least ? lists[index]?.next().value : name));
  }
}
