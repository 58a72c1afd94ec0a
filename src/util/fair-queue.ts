export interface Queued {
  /** A queue holds at most one item with this key. */
  key: string;
  /** Where in a log the item comes from. Items are added in the order of their positions. */
  position: string;
}

/** Items that wait in named lanes. Each batch takes a share from every lane, so a long lane holds up no other. */
export class FairQueue<Item extends Queued> {
  /** Oldest first. */
  readonly #waiting = new Map<string, Item>();
  /** A key may be in several lanes, and may stay in one after it has been taken from another. */
  readonly #lanes = new Map<string, Set<string>>();
  /** The items that were taken and could not be finished. `readyAt` is by `performance.now()`. */
  readonly #parked = new Map<string, { item: Item; readyAt: number }>();

  get size(): number {
    return this.#waiting.size + this.#parked.size;
  }

  /** The earliest position of any item. */
  get position(): string | undefined {
    let earliest = this.#waiting.values().next().value?.position;
    for (const { item } of this.#parked.values())
      if (earliest === undefined || item.position < earliest) earliest = item.position;
    return earliest;
  }

  /** How long it is until `take` has something to give. */
  get waitMs(): number {
    if (this.#waiting.size > 0) return 0;
    let readyAt = Number.POSITIVE_INFINITY;
    for (const parked of this.#parked.values()) readyAt = Math.min(readyAt, parked.readyAt);
    return Math.max(readyAt - performance.now(), 0);
  }

  /** The count may include items that have already been taken from another lane. */
  lanesLongerThan(limitOf: (lane: string) => number): string[] {
    return [...this.#lanes].filter(([lane, keys]) => keys.size > limitOf(lane)).map(([lane]) => lane);
  }

  get(key: string): Item | undefined {
    return this.#waiting.get(key) ?? this.#parked.get(key)?.item;
  }

  /** Adds a new item to a lane, or adds an item that is waiting already to one more. A parked item stays parked. */
  add(item: Item, lane: string): void {
    if (this.#parked.has(item.key)) return;
    this.#waiting.set(item.key, item);
    if (!this.#lanes.get(lane)?.add(item.key)) this.#lanes.set(lane, new Set([item.key]));
  }

  /** Puts back an item that was taken. It is given again after `ms`, or once it is woken. */
  park(item: Item, ms: number): void {
    this.#parked.set(item.key, { item, readyAt: performance.now() + ms });
  }

  wake(key: string): void {
    const parked = this.#parked.get(key);
    if (parked) parked.readyAt = 0;
  }

  remove(key: string): Item | undefined {
    const item = this.get(key);
    if (!this.#waiting.delete(key)) this.#parked.delete(key);
    return item;
  }

  /** Removes the first items of each lane, until their cost reaches `budget`. The parked items count as one lane. */
  take(budget: number, costOf: (item: Item) => number): Item[] {
    const taken: Item[] = [];
    const now = performance.now();
    let left = budget;
    for (const { item, readyAt } of this.#parked.values()) {
      if (readyAt > now) continue;
      this.#parked.delete(item.key);
      taken.push(item);
      left -= costOf(item);
      if (left <= 0) break;
    }
    for (const [lane, keys] of this.#lanes) {
      left = budget;
      for (const key of keys) {
        keys.delete(key);
        const item = this.#waiting.get(key);
        if (!item) continue;
        this.#waiting.delete(key);
        taken.push(item);
        left -= costOf(item);
        if (left <= 0) break;
      }
      if (keys.size === 0) this.#lanes.delete(lane);
    }
    return taken;
  }
}
