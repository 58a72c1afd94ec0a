/** 16 MB. A `Map` of this many anchors would take several times as much. */
const SLOTS = 2 ** 21;
const PROBES = 8;

/**
 * The anchors whose tails an import has read, and whether each had a rollup then. It is a hash table of fixed size,
 * keyed by the anchor's `quickHash`. When it is full it forgets some anchors, and their tails are read again.
 */
export class KnownAnchors {
  /** Each slot holds a hash, which is negated if the anchor had a rollup. An empty slot holds 0. */
  readonly #slots = new Float64Array(SLOTS);

  /** Undefined if the anchor is not known. */
  hadRollup(hash: number): boolean | undefined {
    const held = this.#slots[this.#slotFor(hash)] as number;
    return Math.abs(held) === hash ? held < 0 : undefined;
  }

  add(hash: number, hasRollup: boolean): void {
    this.#slots[this.#slotFor(hash)] = hasRollup ? -hash : hash;
  }

  #slotFor(hash: number): number {
    for (let probe = 0; probe < PROBES; probe++) {
      const slot = (hash + probe) & (SLOTS - 1);
      const held = Math.abs(this.#slots[slot] as number);
      if (held === hash || held === 0) return slot;
    }
    return hash & (SLOTS - 1);
  }
}
