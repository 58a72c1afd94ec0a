import type { Mutation, RowKey, Store } from "../../core/store.ts";
import type { Entry, EventOffset } from "./event-log.ts";

type Fingerprinted = Pick<Entry, "fingerprint">;

/**
 * The `seen` table. For each event that a rollup has taken in, it holds the offset of the copy that counts.
 * Its rows are written before the rollup's head, so a row can be left over from an attempt whose head was refused.
 * A row therefore counts only if its offset is not past the head's watermark.
 */
export class DedupIndex {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Looks up events of one anchor. */
  offsetsIn(anchorKey: string, events: Fingerprinted[]): Promise<(EventOffset | undefined)[]> {
    return this.#store.get(events.map((event) => seenRow(anchorKey, event)));
  }

  /** Looks up events of any anchors. */
  offsetsOf(events: (Fingerprinted & { anchorKey: string })[]): Promise<(EventOffset | undefined)[]> {
    return this.#store.get(events.map((event) => seenRow(event.anchorKey, event)));
  }
}

export function dedupRow(anchorKey: string, entry: Entry): Mutation {
  return { ...seenRow(anchorKey, entry), value: entry.offset };
}

export function dedupRemoval(anchorKey: string, event: Fingerprinted): Mutation {
  return { ...seenRow(anchorKey, event), value: undefined };
}

function seenRow(anchorKey: string, { fingerprint }: Fingerprinted): RowKey {
  return { table: "seen", partition: anchorKey, key: fingerprint };
}
