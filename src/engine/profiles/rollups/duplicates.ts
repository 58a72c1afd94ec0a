import type { Coordinator } from "../../coordination/coordinator.ts";
import type { DedupIndex } from "../../storage/dedup-index.ts";
import { duplicateKeyOf, type Entry, type EventOffset, sequenceIdOf } from "../../storage/event-log.ts";
import { StaleRollup } from "./nodes.ts";
import type { Rollup } from "./rollup.ts";

/** An event with a longer name is remembered by its fingerprint, which bounds the memory that a long tail takes. */
const MAX_KEPT_NAME = 100;

export interface DuplicateFilterParts {
  dedup: DedupIndex;
  coordinator: Coordinator;
}

/** Picks the one copy of each event that counts, in one pass along an anchor's log. */
export class DuplicateFilter {
  readonly #parts: DuplicateFilterParts;
  readonly #rollup: Rollup;
  readonly #metInTail = new Set<string>();

  constructor(parts: DuplicateFilterParts, rollup: Rollup) {
    this.#parts = parts;
    this.#rollup = rollup;
  }

  async withoutDuplicates(entries: Entry[]): Promise<Entry[]> {
    const { dedup, coordinator } = this.#parts;
    const { anchorKey, head } = this.#rollup;
    const indexed = head.through ? await dedup.offsetsIn(anchorKey, entries) : [];
    if (coordinator.policy.rowsCanLandLate) await this.#checkIndex(entries, indexed);
    return entries.filter((entry, index) => {
      const counted = indexed[index];
      if (counted !== undefined && sequenceIdOf(counted) <= head.through) return counted === entry.offset;
      // This entry is behind the watermark, yet the rollup did not take it in. So it landed late, and was never acknowledged.
      if (entry.sequenceId <= head.through) return false;
      const sizeBefore = this.#metInTail.size;
      const key =
        entry.event.event.length > MAX_KEPT_NAME
          ? entry.fingerprint
          : entry.scope + duplicateKeyOf(entry.event);
      return this.#metInTail.add(key).size > sizeBefore;
    });
  }

  /**
   * Two attempts at a rollup can choose different copies of an event, if a late copy lands between them. The dedup
   * index may then keep the choice of the attempt that lost. So whenever the index has a row for an event in the tail,
   * this checks that the head's timeline agrees with it.
   */
  async #checkIndex(entries: Entry[], indexed: (EventOffset | undefined)[]): Promise<void> {
    const { anchorKey, head, log } = this.#rollup;
    const doubtful = entries.flatMap((entry, index) => {
      const counted = indexed[index];
      return counted === undefined || entry.sequenceId <= head.through
        ? []
        : [{ entry, counted: sequenceIdOf(counted) <= head.through ? counted : undefined }];
    });
    if (doubtful.length === 0) return;
    const firsts = await log.entriesAt(doubtful.flatMap(({ counted }) => counted ?? []));
    const sortKeys = doubtful.map(({ entry, counted = "" }) => (firsts.get(counted) ?? entry).order);
    const inTimeline = new Map(await this.#rollup.timeline().items(sortKeys));
    const wrong = doubtful.find(
      ({ counted }, index) => inTimeline.get(sortKeys[index] as string) !== counted,
    );
    if (wrong) throw new StaleRollup(anchorKey, `the dedup entry ${wrong.entry.fingerprint}`);
  }
}
