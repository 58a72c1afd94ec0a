import { StoreUnavailable } from "../../core/store.ts";
import { groupsWeighing } from "../../util/groups.ts";
import { overlap, type Span, spanOf, type TableFile } from "./table-files.ts";

/**
 * A compaction cannot be interrupted, so a large store is compacted in slices, and can be closed between two.
 * Each slice also rewrites the upper levels, which hold up to 110 MB, so much smaller slices would multiply the cost.
 */
const SLICE_BYTES = 512 * 2 ** 20;

/** No row has this key. */
export const UNUSED_KEY = Buffer.from([0]);

/**
 * LevelDB's MANIFEST keeps, for each level, the highest key of the last compaction, even if that row has been deleted.
 * So a rewrite takes an empty row with this key, which is higher than all others, down through the levels last.
 */
export const LAST_KEY = "~";

/** What a rewrite needs of LevelDB. Each method rejects once the store is closed. */
export interface Rewritable {
  files(): Promise<TableFile[]>;
  /** Writes each key again as it stands: with its value, or as a deletion if it has none. */
  touch(keys: Buffer[]): Promise<void>;
  /** Flushes the log, and merges each level's files in the span into the next, down to the deepest that has any. */
  compact(span: Span): Promise<void>;
}

/**
 * Replaces the log and every table file, so that none holds a deleted or overwritten row.
 *
 * It flushes the log as seldom as it can. Each flush makes a file that spans all keys, and LevelDB soon merges
 * such a file downwards by itself, which rewrites the whole store once more.
 */
export async function rewriteFiles(db: Rewritable, sliceBytes: number = SLICE_BYTES): Promise<void> {
  if ((await db.files()).length === 0) {
    // The first flush of a store goes straight to the deepest level, deleted rows and all.
    await db.touch([UNUSED_KEY]);
    await db.compact({ first: UNUSED_KEY, last: UNUSED_KEY });
  }
  const oldFiles = await db.files();
  // A file in the deepest level is rewritten only when a newer file overlaps it, yet it can hold both a row and
  // that row's deletion. Touching its keys makes sure that a newer file does.
  await db.touch(oldFiles.flatMap(({ first, last }) => [first, last]));
  for (const slice of slicesOf(oldFiles, sliceBytes)) await compactFully(db, slice);

  const oldNumbers = new Set(oldFiles.map(({ number }) => number));
  if (oldFiles.length === 0 || (await db.files()).some(({ number }) => oldNumbers.has(number)))
    throw new StoreUnavailable("The store could not rewrite all of its files.");
}

/** Spans that follow one another without a gap, and together cover all of the files. */
function slicesOf(files: TableFile[], sliceBytes: number): Span[] {
  const inOrder = files.toSorted((a, b) => a.first.compare(b.first));
  const starts = groupsWeighing(inOrder, sliceBytes, ({ bytes }) => bytes).map(
    (group) => spanOf(group).first,
  );
  return starts.map((first, index) => ({ first, last: starts[index + 1] ?? Buffer.from(LAST_KEY) }));
}

/**
 * LevelDB chooses the deepest level when a compaction begins. If that level fills up on the way, LevelDB moves some
 * of its files to a new one, where the deletions from above do not reach them. Those need a second compaction.
 */
async function compactFully(db: Rewritable, span: Span): Promise<void> {
  const filesInSpan = async (): Promise<TableFile[]> =>
    (await db.files()).filter((file) => overlap(file, span));
  const depth = Math.max(1, ...(await filesInSpan()).map(({ level }) => level));
  await db.compact(span);
  const deep = (await filesInSpan()).filter(({ level }) => level >= depth);
  const missed = deep.filter((file) =>
    deep.some((above) => above.level < file.level && overlap(above, file)),
  );
  if (missed.length > 0) await compactFully(db, spanOf(missed));
}
