const QUADS = Array.from({ length: 2 ** 16 }, (_, number) => number.toString(16).padStart(4, "0"));

/** Marsaglia's xorshift. It has a fixed seed, so that every run sends the same traffic. */
export class Random {
  #state = 1;

  fraction(): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.fraction() * limit);
  }

  uuid(): string {
    const hex = (): string => QUADS[this.below(QUADS.length)] as string;
    return `${hex()}${hex()}-${hex()}-${hex()}-${hex()}-${hex()}${hex()}${hex()}`;
  }
}
