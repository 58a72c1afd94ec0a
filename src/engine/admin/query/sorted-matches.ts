import { compareText } from "../../../core/json.ts";
import type { Match, Measure } from "../../../core/measure.ts";
import { type SortKey, sortKeyAt } from "../../../core/sort-key.ts";
import type { KeyRange } from "../../profiles/rollups/tree.ts";

const BRANCHES = 8;

/**
 * One measure's matches in the order of time. Runs of them are merged once and kept, so any range comes as a few dozen
 * summaries, however many instants are asked about.
 */
export class SortedMatches {
  readonly #measure: Measure;
  readonly #matches: Match[] = [];
  /** By the run's start and length. */
  readonly #runs = new Map<string, Match>();

  constructor(measure: Measure, matches: Match[], keptFrom: number) {
    this.#measure = measure;
    // The earliest event with a `once_per` value wins at every instant, so the others can go now.
    const firstKept = sortKeyAt(keptFrom);
    const claimed = new Set<string>();
    for (const { order, summary, claim } of matches.sort((a, b) => compareText(a.order, b.order))) {
      if (claim !== undefined && (order < firstKept || claimed.has(claim))) continue;
      if (claim !== undefined) claimed.add(claim);
      this.#matches.push({ order, summary });
    }
  }

  within({ from, until }: KeyRange): Match[] {
    const end = this.#indexOf(until);
    const pieces: Match[] = [];
    for (let start = this.#indexOf(from); start < end; ) {
      let length = 1;
      while (start % (length * BRANCHES) === 0 && start + length * BRANCHES <= end) length *= BRANCHES;
      pieces.push(this.#run(start, length));
      start += length;
    }
    return pieces;
  }

  #run(start: number, length: number): Match {
    const first = this.#matches[start] as Match;
    if (length === 1) return first;
    const name = `${start} ${length}`;
    let run = this.#runs.get(name);
    if (!run) {
      const step = length / BRANCHES;
      const parts = Array.from(
        { length: BRANCHES },
        (_, index) => this.#run(start + index * step, step).summary,
      );
      run = { order: first.order, summary: this.#measure.aggregate.merge(parts) };
      this.#runs.set(name, run);
    }
    return run;
  }

  /** The index of the first match that is not before this key. */
  #indexOf(order: SortKey): number {
    let [low, high] = [0, this.#matches.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#matches[middle] as Match).order < order) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
