import { firstWordOf, lastWordOf } from "./key-words.ts";

const SLOTS = 2 ** 21;
const WORDS = 4;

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
    const words = [firstWordOf(key), lastWordOf(key), firstWordOf(otherKey), lastWordOf(otherKey)];
    const start = startOf(key, otherKey);
    if (words.every((word, index) => this.#slots[start + index] === word)) return false;
    this.#slots.set(words, start);
    return true;
  }

  forget(key: string, otherKey: string): void {
    const start = startOf(key, otherKey);
    this.#slots.fill(0, start, start + WORDS);
  }
}

function startOf(key: string, otherKey: string): number {
  return ((firstWordOf(key) ^ lastWordOf(otherKey)) & (SLOTS - 1)) * WORDS;
}
