import { firstWordOf, lastWordOf } from "./key-words.ts";

const SLOTS = 2 ** 20;
const WORDS = 4;

/**
 * Remembers recently written links, each with the earliest time that it was written for, so that most events write
 * none. It is two flat arrays, which the garbage collector never has to walk. If a link is pushed out, the only
 * cost is that it is written again.
 */
export class LinkCache {
  readonly #slots = new Int32Array(SLOTS * WORDS);
  readonly #times = new Float64Array(SLOTS);
  #keptFrom = 0;

  /** When retention moves on by a day, stored links may be deleted, so nothing in the cache can be trusted. */
  forgetAllIfChanged(keptFrom: number): void {
    if (keptFrom !== this.#keptFrom) this.#slots.fill(0);
    this.#keptFrom = keptFrom;
  }

  /** Notes the link between two keys. Returns false if it was known already, with this time or an earlier one. */
  add(key: string, otherKey: string, time: number): boolean {
    const slots = this.#slots;
    const slot = slotOf(key, otherKey);
    const start = slot * WORDS;
    const [a, b, c, d] = [firstWordOf(key), lastWordOf(key), firstWordOf(otherKey), lastWordOf(otherKey)];
    const isKnown =
      slots[start] === a && slots[start + 1] === b && slots[start + 2] === c && slots[start + 3] === d;
    if (isKnown && (this.#times[slot] as number) <= time) return false;
    slots[start] = a;
    slots[start + 1] = b;
    slots[start + 2] = c;
    slots[start + 3] = d;
    this.#times[slot] = time;
    return true;
  }

  forget(key: string, otherKey: string): void {
    const start = slotOf(key, otherKey) * WORDS;
    this.#slots.fill(0, start, start + WORDS);
  }
}

function slotOf(key: string, otherKey: string): number {
  return (firstWordOf(key) ^ lastWordOf(otherKey)) & (SLOTS - 1);
}
