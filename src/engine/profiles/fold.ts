import { Accumulator } from "../../core/aggregates/accumulator.ts";
import { count } from "../../core/aggregates/count.ts";
import { isRunningTotal, type Match, type Measure, type Measured } from "../../core/measure.ts";
import { type SortKey, sortKeyAt, timeOf } from "../../core/sort-key.ts";
import { ALL_TIME, NEVER } from "../../core/window.ts";
import { assert } from "../../util/assert.ts";
import { joined } from "../../util/groups.ts";
import type { Part } from "../storage/rollup-table.ts";
import type { Rollup } from "./rollups/rollup.ts";
import type { KeyRange, Tree } from "./rollups/tree.ts";

interface Rolled {
  inputs: Tree<unknown, unknown>;
  claims: Tree<SortKey, number>;
  /** The inputs that do not count, because an earlier event elsewhere has the same `once_per` value. */
  beaten: SortKey[];
  /** Set if the tree could be read at once, which then happens while the tail is read. */
  summaries: Promise<unknown[]> | undefined;
}

/** A claim is a `once_per` value. Of the events that make the same claim, only the earliest counts. */
type Claimant = Match | { order: SortKey; rolled: Rolled };

/** One measure's result for one profile, from the rollups and tails of all its anchors. */
export class Fold {
  readonly measure: Measure;
  readonly isTotal: boolean;
  readonly #firstKept: SortKey;
  readonly #now: number;
  readonly #range: KeyRange;
  readonly #summaries: Accumulator;
  readonly #rolled: Rolled[] = [];
  readonly #claimants = new Map<string, Claimant>();
  /** With `since`, matches wait here until it is known where they start. */
  readonly #undecided: Match[] = [];
  /** The earliest input that is not before the range. */
  #earliest: SortKey | undefined;

  constructor(measure: Measure, now: number, keptFrom: number) {
    this.#firstKept = sortKeyAt(keptFrom);
    const { from, until } = measure.window?.at(now) ?? ALL_TIME;
    this.measure = measure;
    this.isTotal = isRunningTotal(measure);
    this.#now = now;
    this.#range = { from: sortKeyAt(from), until: sortKeyAt(until) };
    this.#summaries = new Accumulator(measure.aggregate);
  }

  addPart(rollup: Rollup, part: Part): void {
    if ("total" in part) this.#summaries.add(part.total);
    else this.#addTree(rollup.inputs(this.measure, part), rollup.claims(part));
  }

  addMatch(match: Match): void {
    if (match.order < this.#firstKept && !this.isTotal) return;
    if (match.claim !== undefined) this.#contest(match.claim, match);
    else if (!this.measure.since) this.#count(match);
    else if (match.order >= this.#range.from) this.#undecided.push(match);
  }

  /** The result of a running total, which has no trees to read. */
  total(): Measured {
    const { aggregate, window } = this.measure;
    const changesAt = window && this.#earliest ? window.changesAt(this.#now, timeOf(this.#earliest)) : NEVER;
    const summary = this.#summaries.summary();
    return { value: aggregate.result(summary), summary, changesAt };
  }

  /** Only inputs after `since` count. */
  async result(since: SortKey | undefined): Promise<Measured> {
    this.#startAfter(since);
    if (this.measure.claims) await this.#enterRolledClaims();
    const rolled = await Promise.all(
      this.#rolled.map(
        ({ inputs, beaten, summaries }) => summaries ?? inputs.summaries(this.#range, beaten, this.#meet),
      ),
    );
    for (const summary of joined(rolled)) this.#summaries.add(summary);
    return this.#finish();
  }

  /** The same as `result`, for a fold that has been given no part of a rollup and so has nothing to wait for. */
  resultOfMatches(since: SortKey | undefined): Measured {
    assert(this.#rolled.length === 0, "a fold with trees to read is finished by `result`");
    this.#startAfter(since);
    return this.#finish();
  }

  #startAfter(since: SortKey | undefined): void {
    if (since && since >= this.#range.from) this.#range.from = `${since}!`;
  }

  #finish(): Measured {
    for (const match of this.#undecided) this.#count(match);
    for (const winner of this.#claimants.values()) if ("summary" in winner) this.#count(winner);
    return this.total();
  }

  #addTree(inputs: Rolled["inputs"], claims: Rolled["claims"]): void {
    const mustWait = this.measure.claims || this.measure.since;
    const summaries = mustWait ? undefined : inputs.summaries(this.#range, [], this.#meet);
    // This avoids an unhandled rejection. `result` still throws the failure, unless the read fails before that.
    summaries?.catch(() => {});
    this.#rolled.push({ inputs, claims, beaten: [], summaries });
  }

  /** The anchor with the most claims is asked only about the claims that others have too, so it is never read in full. */
  async #enterRolledClaims(): Promise<void> {
    const [largest, ...others] = this.#rolled.toSorted((a, b) => claimCount(b) - claimCount(a));
    const enter = async (rolled: Rolled, only?: string[]): Promise<void> => {
      for (const [claim, order] of await rolled.claims.items(only))
        if (order >= this.#firstKept) this.#contest(claim, { order, rolled });
    };
    await Promise.all(others.map((rolled) => enter(rolled)));
    if (largest) await enter(largest, [...this.#claimants.keys()]);
  }

  #contest(claim: string, challenger: Claimant): void {
    const holder = this.#claimants.get(claim);
    const [winner, loser] =
      holder && holder.order < challenger.order ? [holder, challenger] : [challenger, holder];
    this.#claimants.set(claim, winner);
    if (loser && "rolled" in loser) loser.rolled.beaten.push(loser.order);
  }

  #count({ order, summary }: Match): void {
    if (order < this.#range.from) return;
    this.#meet(order);
    if (order < this.#range.until) this.#summaries.add(summary);
  }

  readonly #meet = (order: SortKey): void => {
    if (this.#earliest === undefined || order < this.#earliest) this.#earliest = order;
  };
}

function claimCount({ claims }: Rolled): number {
  return count.merge(claims.root.map((branch) => branch[4]));
}
