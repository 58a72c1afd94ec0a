import { assert } from "./assert.ts";

/**
 * Puts results in the order of their places, in bounded memory, when they are cheapest to make in another order. The
 * caller makes them in passes. If a pass gathers too much, its last places are dropped, and left to a later pass.
 */
export class Reorderer<Item> {
  readonly #count: number;
  readonly #maxWeight: number;
  readonly #held = new Map<number, { item: Item; weight: number }>();
  #weight = 0;
  #start = 0;
  #end: number;

  constructor(count: number, maxWeight: number) {
    this.#count = count;
    this.#maxWeight = maxWeight;
    this.#end = count;
  }

  get isDone(): boolean {
    return this.#start === this.#count;
  }

  /** Whether this pass has to make the result for a place. */
  wants(place: number): boolean {
    return place >= this.#start && place < this.#end;
  }

  add(place: number, item: Item, weight: number): void {
    if (!this.wants(place)) return;
    this.#held.set(place, { item, weight });
    this.#weight += weight;
    while (this.#weight > this.#maxWeight && this.#end > this.#start + 1) {
      this.#weight -= this.#held.get(--this.#end)?.weight ?? 0;
      this.#held.delete(this.#end);
    }
  }

  /** Gives the results of this pass. The next pass is at most twice as long, so that it does not drop much again. */
  endPass(): Item[] {
    const items = [...this.#held].sort(([a], [b]) => a - b).map(([, { item }]) => item);
    assert(items.length === this.#end - this.#start, "a pass makes every result that is wanted");
    this.#held.clear();
    this.#weight = 0;
    this.#start = this.#end;
    this.#end = Math.min(this.#start + 2 * items.length, this.#count);
    return items;
  }
}
