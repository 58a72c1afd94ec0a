import { joined } from "../../util/groups.ts";
import type { Aggregate } from "./aggregate.ts";

const GROUP_SIZE = 256;

/** Merges a stream of summaries in tiers, so neither memory nor time blows up on a long history. */
export class Accumulator {
  readonly #aggregate: Aggregate;
  readonly #tiers: unknown[][] = [];

  constructor(aggregate: Aggregate) {
    this.#aggregate = aggregate;
  }

  add(summary: unknown, tier: number = 0): void {
    this.#tiers[tier] ??= [];
    const group = this.#tiers[tier];
    if (group.push(summary) === GROUP_SIZE) this.add(this.#aggregate.merge(group.splice(0)), tier + 1);
  }

  summary(): unknown {
    return this.#aggregate.merge(joined(this.#tiers));
  }
}
