import { sortableNumber } from "../../core/sort-key.ts";
import { type Range, type RowKey, type Store, scanOne } from "../../core/store.ts";
import { sequenceIdAt, timeOfSequenceId } from "./sequence-ids.ts";
import type { SyncState, SyncTransaction } from "./sync-states.ts";
import type { Trimmer } from "./trimmer.ts";

// A sync's queues. Each is read from a cursor in the sync's state, so taking from one deletes nothing.
//
//   changes   sync KEY SHARD   numbered pages of the profile ids whose record has changed, which the shard writes
//   changes   sync KEY ready   numbered pages of the hashes of the records that can be sent now
//   timers    sync KEY         a time and a hash, for each record that has to wait

const PAGE_DIGITS = 9;
const HASHES_PER_PAGE = 100;
/** No record waits longer, so a later end was set under a wrong clock. */
const LONGEST_WAIT_MS = 25 * 3_600_000;
const TIME_DIGITS = sequenceIdAt(0).length;

export function recordLogRow(syncKey: string, shard: number, page: number): RowKey {
  return { ...logOf(syncKey, shard), key: pageKey(page) };
}

/** Reads a shard's pages from `first` up to but not including `end`. */
export function readRecordLog(
  store: Store,
  syncKey: string,
  shard: number,
  first: number,
  end: number,
): Promise<string[][]> {
  return readPages(store, logOf(syncKey, shard), first, end);
}

export function pushReady(transaction: SyncTransaction, syncKey: string, hashes: string[]): void {
  for (let start = 0; start < hashes.length; start += HASHES_PER_PAGE) {
    const row = { ...logOf(syncKey, "ready"), key: pageKey(transaction.state.ready.pages++) };
    transaction.set(row, JSON.stringify(hashes.slice(start, start + HASHES_PER_PAGE)));
  }
}

/** A hash in the ready queue, with the cursor that lies past it. */
export interface Queued {
  hash: string;
  page: number;
  offset: number;
}

/** Up to `count` hashes from the front of the ready queue. */
export async function peekReady(
  store: Store,
  syncKey: string,
  { pages, page, offset }: SyncState["ready"],
  count: number,
): Promise<Queued[]> {
  const found: Queued[] = [];
  // A page may hold a single hash, so the reads grow until they have enough.
  for (let first = page, span = 1; first < pages && found.length < count; first += span, span *= 4) {
    const read = await readPages(store, logOf(syncKey, "ready"), first, Math.min(first + span, pages));
    for (const [index, hashes] of read.entries()) {
      const number = first + index;
      for (let place = number === page ? offset : 0; place < hashes.length; place++) {
        const isLast = place === hashes.length - 1;
        found.push({
          hash: hashes[place] as string,
          page: number + Number(isLast),
          offset: isLast ? 0 : place + 1,
        });
      }
    }
  }
  return found.slice(0, count);
}

export function pushWaiting(transaction: SyncTransaction, syncKey: string, hash: string, due: number): void {
  const { waiting } = transaction.state;
  const key = sequenceIdAt(due) + hash;
  waiting.nextTimer = Math.min(waiting.nextTimer ?? due, due);
  // This happens only if the clock has gone back.
  if (key <= waiting.timersAfter) waiting.timersAfter = sequenceIdAt(due);
  transaction.write({ ...waitingOf(syncKey), key, value: "" });
}

export function isWaitOver(due: number | undefined, now: number): boolean {
  return due !== undefined && (due <= now || due > now + LONGEST_WAIT_MS);
}

/** Takes the records whose wait is over, with the time that each waited for. */
export async function takeWaiting(
  transaction: SyncTransaction,
  syncKey: string,
  limit: number,
): Promise<{ hash: string; due: number }[]> {
  const { store, state, now } = transaction;
  const rows = await scanOne(store, {
    ...waitingOf(syncKey),
    after: state.waiting.timersAfter,
    limit: limit + 1,
  });
  const next = rows.find(({ key }, index) => index === limit || !isWaitOver(timeOfSequenceId(key), now));
  const due = next ? rows.slice(0, rows.indexOf(next)) : rows;
  state.waiting = {
    timersAfter: due.at(-1)?.key ?? state.waiting.timersAfter,
    nextTimer: next && timeOfSequenceId(next.key),
  };
  return due.map(({ key }) => ({ hash: key.slice(TIME_DIGITS), due: timeOfSequenceId(key) }));
}

/** Deletes what the cursors have passed. */
export async function trimQueues(
  trimmer: Trimmer,
  syncKey: string,
  state: SyncState,
  now: number,
): Promise<void> {
  for (const [shard, page] of Object.entries(state.logPages))
    await trimmer.trim(logOf(syncKey, shard), pageKey(page));
  await trimmer.trim(logOf(syncKey, "ready"), pageKey(state.ready.page));
  const [before = ""] = [state.waiting.timersAfter, sequenceIdAt(now)].sort();
  await trimmer.trim(waitingOf(syncKey), before);
}

async function readPages(store: Store, log: Range, first: number, end: number): Promise<string[][]> {
  const after = first > 0 ? pageKey(first - 1) : undefined;
  const rows = await scanOne(store, { ...log, after, before: pageKey(end), limit: end - first });
  return rows.map(({ value }) => JSON.parse(value));
}

function logOf(syncKey: string, name: string | number): Range {
  return { table: "changes", partition: `sync ${syncKey} ${name}` };
}

function waitingOf(syncKey: string): Range {
  return { table: "timers", partition: `sync ${syncKey}` };
}

function pageKey(page: number): string {
  return sortableNumber(page, PAGE_DIGITS);
}
