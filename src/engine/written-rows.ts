const SLOTS = 2 ** 21;
const WORDS = 4;

/**
 * Remembers recently written link rows, so that most events write none. It is one flat array, which
 * the garbage collector never has to walk. A row that was pushed out is only written again.
 */
export class WrittenRows {
  readonly #slots = new Int32Array(SLOTS * WORDS);

  /** Notes the row that two identifiers' keys name, by 64 random bits of each. False if it was known. */
  add(key: string, otherKey: string): boolean {
    const words = [firstWord(key), lastWord(key), firstWord(otherKey), lastWord(otherKey)] as const;
    const start = ((words[0] ^ words[3]) & (SLOTS - 1)) * WORDS;
    if (words.every((word, index) => this.#slots[start + index] === word)) return false;
    this.#slots.set(words, start);
    return true;
  }

  clear(): void {
    this.#slots.fill(0);
  }
}

function firstWord(key: string): number {
  return Number.parseInt(key.slice(0, 8), 16) | 0;
}

function lastWord(key: string): number {
  return Number.parseInt(key.slice(-8), 16) | 0;
}
