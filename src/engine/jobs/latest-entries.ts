import { compareText } from "../../core/json.ts";
import { type SequenceId, sequenceIdAt, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { WorkEntry } from "./work-log.ts";

const REMEMBERED_KEYS = 1000;
/** A shared log is read forward, so its end is sought in a short span, and in a longer if that has few. */
const SPANS_MS = [1500, 10_000, 60_000] as const;
const ENOUGH_ENTRIES = 32;

/** A lone server drops entries as soon as they are done, so it keeps the latest in memory. */
export class RememberedEntries {
  readonly #entries: WorkEntry[] = [];
  #keys = 0;

  add({ sequenceId, items }: WorkEntry): void {
    if (items.length === 0) return;
    this.#entries.push({ sequenceId, items: items.slice(-REMEMBERED_KEYS) });
    this.#keys += Math.min(items.length, REMEMBERED_KEYS);
    while (this.#keys > 2 * REMEMBERED_KEYS) this.#keys -= this.#entries.shift()?.items.length ?? 0;
  }

  /** Newest first. */
  after(sequenceId: SequenceId): WorkEntry[] {
    return this.#entries.filter((entry) => entry.sequenceId > sequenceId).reverse();
  }
}

/** Newest first. Entries land out of order on a shared store, so some from just before `after` come again. */
export async function latestShared(
  firstAfter: (sequenceId: SequenceId) => Promise<WorkEntry[]>,
  after: SequenceId,
  now: number,
): Promise<WorkEntry[]> {
  const earliest = after === "" ? 0 : timeOfSequenceId(after) - SPANS_MS[0];
  let entries: WorkEntry[] = [];
  for (const spanMs of SPANS_MS) {
    const from = Math.max(now - spanMs, earliest);
    const known = new Set(entries.map(({ sequenceId }) => sequenceId));
    entries = entries.concat(
      (await firstAfter(sequenceIdAt(from))).filter(({ sequenceId }) => !known.has(sequenceId)),
    );
    if (from === earliest || entries.length >= ENOUGH_ENTRIES) break;
  }
  return entries.sort((a, b) => compareText(b.sequenceId, a.sequenceId));
}
