/** 32 MB. The rate of false positives is 1 in 2,000 at 10 million entries, and 1 in 13 at 50 million. */
const WORDS = 2 ** 23;
const PROBES = 4;
/** All of an entry's bits are in one cache line. */
const BLOCK_WORDS = 16;

/**
 * A set of `quickHash` values in fixed memory. It may report a new value as known, but never a known value as new.
 */
export class BloomFilter {
  readonly #words = new Int32Array(WORDS);

  /** Adds the hash, and returns whether it may have been in the set already. */
  add(hash: number): boolean {
    const block = ((hash / 2 ** 32) & (WORDS / BLOCK_WORDS - 1)) * BLOCK_WORDS;
    let bits = hash | 0;
    let wasThere = true;
    for (let probe = 0; probe < PROBES; probe++) {
      bits = Math.imul(bits, 0x9e3779b1) + 1;
      const index = block + (bits >>> 28);
      const mask = 1 << (bits >>> 23);
      const word = this.#words[index] as number;
      if ((word & mask) === 0) wasThere = false;
      this.#words[index] = word | mask;
    }
    return wasThere;
  }
}
