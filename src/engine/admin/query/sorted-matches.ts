import { compareText } from "../../../core/json.ts";
import type { Match, Measure } from "../../../core/measure.ts";
import { type SortKey, sortKeyAt } from "../../../core/sort-key.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import type { KeyRange } from "../../profiles/rollups/tree.ts";

const BRANCHES = 8;

/**
 * One measure's matches in the order of time. Runs of them are merged once and kept, so any range comes as a few dozen
 * summaries, however many instants are asked about.
 */
export class SortedMatches {
  /** The first level has the matches. Each item of a later level merges `BRANCHES` items of the one before. */
  readonly #levels: Match[][];

  private constructor(levels: Match[][]) {
    this.#levels = levels;
  }

  /** The runs are merged here and not on demand, because only here can that work give way to reads. */
  static async of({ aggregate }: Measure, matches: Match[], keptFrom: number): Promise<SortedMatches> {
    if (shouldYield()) await yieldToOthers();
    let level = countingInOrder(matches, keptFrom);
    const levels = [level];
    while (level.length >= BRANCHES) {
      const runs: Match[] = [];
      for (let start = 0; start + BRANCHES <= level.length; start += BRANCHES) {
        if (shouldYield()) await yieldToOthers();
        const summaries = level.slice(start, start + BRANCHES).map(({ summary }) => summary);
        runs.push({ order: (level[start] as Match).order, summary: aggregate.merge(summaries) });
      }
      level = runs;
      levels.push(level);
    }
    return new SortedMatches(levels);
  }

  /** A run has the `order` of its first match, so the range must hold only matches that count. */
  within({ from, until }: KeyRange): Match[] {
    const end = this.#indexOf(until);
    const pieces: Match[] = [];
    for (let start = this.#indexOf(from); start < end; ) {
      let [depth, length] = [0, 1];
      for (; start % (length * BRANCHES) === 0 && start + length * BRANCHES <= end; depth++)
        length *= BRANCHES;
      pieces.push(this.#levels[depth]?.[start / length] as Match);
      start += length;
    }
    return pieces;
  }

  /** The index of the first match that is not before this key. */
  #indexOf(order: SortKey): number {
    const [matches = []] = this.#levels;
    let [low, high] = [0, matches.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((matches[middle] as Match).order < order) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** The earliest event with a `once_per` value wins at every instant, so the others can go now. */
function countingInOrder(matches: Match[], keptFrom: number): Match[] {
  const firstKept = sortKeyAt(keptFrom);
  const claimed = new Set<string>();
  const counting: Match[] = [];
  for (const match of matches.sort((a, b) => compareText(a.order, b.order))) {
    const { order, summary, claim } = match;
    if (claim === undefined) counting.push(match);
    else if (order >= firstKept && !claimed.has(claim)) {
      claimed.add(claim);
      counting.push({ order, summary });
    }
  }
  return counting;
}
