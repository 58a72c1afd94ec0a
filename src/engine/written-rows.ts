const SLOTS = 2 ** 21;
const WORDS = 4;

type Words = [number, number, number, number];

/**
 * Remembers recently written link rows, so that most events write none. It is one flat array, which
 * the garbage collector never has to walk. A row that was pushed out is only written again.
 */
export class WrittenRows {
  readonly #slots = new Int32Array(SLOTS * WORDS);
  #keptFrom = 0;

  /** When a day expires, the links of its last visitors go. */
  forgetAllIfChanged(keptFrom: number): void {
    if (keptFrom !== this.#keptFrom) this.#slots.fill(0);
    this.#keptFrom = keptFrom;
  }

  /** Notes the row that two identifiers' keys name. False if it was known. */
  add(key: string, otherKey: string): boolean {
    const words = wordsOf(key, otherKey);
    const start = startOf(words);
    if (words.every((word, index) => this.#slots[start + index] === word)) return false;
    this.#slots.set(words, start);
    return true;
  }

  forget(key: string, otherKey: string): void {
    const start = startOf(wordsOf(key, otherKey));
    this.#slots.fill(0, start, start + WORDS);
  }
}

/** 64 random bits of each key. */
function wordsOf(key: string, otherKey: string): Words {
  return [word(key.slice(0, 8)), word(key.slice(-8)), word(otherKey.slice(0, 8)), word(otherKey.slice(-8))];
}

function word(hex: string): number {
  return Number.parseInt(hex, 16) | 0;
}

function startOf(words: Words): number {
  return ((words[0] ^ words[3]) & (SLOTS - 1)) * WORDS;
}
