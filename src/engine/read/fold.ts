import { Accumulator } from "../../core/aggregates/accumulator.ts";
import { count } from "../../core/aggregates/count.ts";
import type { Json } from "../../core/json.ts";
import type { Match, Measure } from "../../core/measure.ts";
import { type Order, orderAt } from "../../core/order.ts";
import { ALL_TIME } from "../../core/window.ts";
import type { Part, Rollup } from "../rollup/rollup.ts";
import type { KeyRange, Tree } from "../rollup/tree.ts";

interface Rolled {
  inputs: Tree<unknown, unknown>;
  claims: Tree<Order, number>;
  /** Inputs that lost their claim to an earlier event elsewhere. */
  beaten: Order[];
  /** With no claims to wait for, the window's edges are read while the tail is. */
  summaries: Promise<unknown[]> | undefined;
}

type Claimant = Match | { order: Order; rolled: Rolled };

/** One measure's result for one profile, from the rollups and tails of all its anchors. */
export class Fold {
  readonly measure: Measure;
  readonly #range: KeyRange;
  readonly #summaries: Accumulator;
  readonly #rolled: Rolled[] = [];
  readonly #claimants = new Map<string, Claimant>();

  constructor(measure: Measure, now: number) {
    const { from, until } = measure.window?.(now) ?? ALL_TIME;
    this.measure = measure;
    this.#range = { from: orderAt(from), until: orderAt(until) };
    this.#summaries = new Accumulator(measure.aggregate);
  }

  addPart(rollup: Rollup, part: Part): void {
    if ("total" in part) this.#summaries.add(part.total);
    else this.#addTree(rollup.inputs(this.measure, part), rollup.claims(part));
  }

  addMatch(match: Match): void {
    if (match.claim === undefined) this.#count(match);
    else this.#contest(match.claim, match);
  }

  async result(): Promise<Json> {
    if (this.measure.claims) await this.#settleClaims();
    const rolled = await Promise.all(
      this.#rolled.map(({ inputs, beaten, summaries }) => summaries ?? inputs.summaries(this.#range, beaten)),
    );
    for (const summary of rolled.flat()) this.#summaries.add(summary);
    return this.measure.aggregate.result(this.#summaries.summary());
  }

  #addTree(inputs: Rolled["inputs"], claims: Rolled["claims"]): void {
    const summaries = this.measure.claims ? undefined : inputs.summaries(this.#range, []);
    // `result` reports its failure, unless the read has failed before that.
    summaries?.catch(() => {});
    this.#rolled.push({ inputs, claims, beaten: [], summaries });
  }

  /** The anchor with the most claims is asked only about the others', so its history is never listed. */
  async #settleClaims(): Promise<void> {
    const [largest, ...others] = this.#rolled.toSorted((a, b) => claimCount(b) - claimCount(a));
    const enter = async (rolled: Rolled, only?: string[]): Promise<void> => {
      for (const [claim, order] of await rolled.claims.items(only)) this.#contest(claim, { order, rolled });
    };
    await Promise.all(others.map((rolled) => enter(rolled)));
    if (largest) await enter(largest, [...this.#claimants.keys()]);
    for (const winner of this.#claimants.values()) if ("summary" in winner) this.#count(winner);
  }

  #contest(claim: string, challenger: Claimant): void {
    const holder = this.#claimants.get(claim);
    const [winner, loser] =
      holder && holder.order < challenger.order ? [holder, challenger] : [challenger, holder];
    this.#claimants.set(claim, winner);
    if (loser && "rolled" in loser) loser.rolled.beaten.push(loser.order);
  }

  #count({ order, summary }: Match): void {
    if (order >= this.#range.from && order < this.#range.until) this.#summaries.add(summary);
  }
}

function claimCount({ claims }: Rolled): number {
  return count.merge(claims.root.map((branch) => branch[4]));
}
