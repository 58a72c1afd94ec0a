import type { RowKey, Store } from "../../../core/store.ts";
import { duplicateKeyOf, type Entry, type EventOffset, sequenceIdOf } from "../../storage/event-log.ts";
import { StaleRollup } from "./nodes.ts";
import type { Rollup } from "./rollup.ts";

const MAX_KEPT_NAME = 100;

/** Holds the place of the copy that a rollup took in. It is written before the head, which may then lose. */
export function seenRow(anchorKey: string, { fingerprint }: Pick<Entry, "fingerprint">): RowKey {
  return { table: "seen", partition: anchorKey, key: fingerprint };
}

/** Picks the one copy of each event that counts, in one pass along a queue. */
export class DuplicateFilter {
  readonly #store: Store;
  readonly #rollup: Rollup;
  readonly #metInTail = new Set<string>();

  constructor(store: Store, rollup: Rollup) {
    this.#store = store;
    this.#rollup = rollup;
  }

  async withoutDuplicates(copies: Entry[]): Promise<Entry[]> {
    const { anchorKey, head } = this.#rollup;
    const seen = head.through ? await this.#store.get(copies.map((copy) => seenRow(anchorKey, copy))) : [];
    if (this.#store.sharing) await this.#check(copies, seen);
    return copies.filter((copy, index) => {
      const taken = seen[index];
      if (taken !== undefined && sequenceIdOf(taken) <= head.through) return taken === copy.offset;
      // One that is behind the watermark and was not taken in landed late, so it was never acknowledged.
      if (copy.sequenceId <= head.through) return false;
      const met = this.#metInTail.size;
      // A name can be long, and a tail too.
      const name = copy.event.event.length > MAX_KEPT_NAME ? copy.fingerprint : duplicateKeyOf(copy.event);
      return this.#metInTail.add(name).size > met;
    });
  }

  /**
   * Two attempts at a rollup can take different copies, if a late one lands between them, and `seen` may
   * keep the loser's. So where it speaks of a copy in the tail, the head's timeline has to agree.
   */
  async #check(copies: Entry[], seen: (EventOffset | undefined)[]): Promise<void> {
    const { anchorKey, head, log } = this.#rollup;
    const spokenOf = copies.flatMap((copy, index) => {
      const taken = seen[index];
      return taken === undefined || copy.sequenceId <= head.through
        ? []
        : [{ copy, taken: sequenceIdOf(taken) <= head.through ? taken : undefined }];
    });
    if (spokenOf.length === 0) return;
    const firsts = await log.entriesAt(spokenOf.flatMap(({ taken }) => taken ?? []));
    const orders = spokenOf.map(({ copy, taken = "" }) => (firsts.get(taken) ?? copy).order);
    const held = new Map(await this.#rollup.timeline().items(orders));
    const wrong = spokenOf.find(({ taken }, index) => held.get(orders[index] as string) !== taken);
    if (wrong) throw new StaleRollup(seenRow(anchorKey, wrong.copy));
  }
}
