/** 16 MB. */
const SLOTS = 2 ** 21;
const PROBES = 8;

/** Whether each anchor, by its `quickHash`, had a rollup when an import met it. When full it forgets some. */
export class MetAnchors {
  /** Negative for an anchor with a rollup. */
  readonly #slots = new Float64Array(SLOTS);

  /** Undefined if it was not met. */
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
