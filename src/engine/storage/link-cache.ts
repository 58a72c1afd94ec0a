import { firstWordOf, lastWordOf } from "./key-words.ts";

const SLOTS = 2 ** 20;
const WORDS = 4;
/** A link may be in any of this many slots. With one, links would push each other out while most slots were empty. */
const WAYS = 4;

type Words = [number, number, number, number];

const EMPTY: Words = [0, 0, 0, 0];

/**
 * Remembers recently written links, each with the earliest time that it was written for, so that most events write
 * none. It is two flat arrays, which the garbage collector never has to walk. If a link is pushed out, the only
 * cost is that it is written again.
 */
export class LinkCache {
  readonly #slots = new Int32Array(SLOTS * WORDS);
  readonly #times = new Float64Array(SLOTS);
  #keptFrom = 0;
  #evictions = 0;

  /** When retention moves on by a day, stored links may be deleted, so nothing in the cache can be trusted. */
  forgetAllIfChanged(keptFrom: number): void {
    if (keptFrom !== this.#keptFrom) this.#slots.fill(0);
    this.#keptFrom = keptFrom;
  }

  /** Notes the link between two keys. Returns false if it was known already, with this time or an earlier one. */
  add(key: string, otherKey: string, time: number): boolean {
    const words = wordsOf(key, otherKey);
    const known = this.#slotOf(words);
    if (known !== undefined && (this.#times[known] as number) <= time) return false;
    const slot = known ?? this.#slotOf(EMPTY, words) ?? firstSlotOf(words) + (this.#evictions++ % WAYS);
    this.#slots.set(words, slot * WORDS);
    this.#times[slot] = time;
    return true;
  }

  forget(key: string, otherKey: string): void {
    const slot = this.#slotOf(wordsOf(key, otherKey));
    if (slot !== undefined) this.#slots.set(EMPTY, slot * WORDS);
  }

  /** The slot that holds `wanted`, among those that `link` may be in. */
  #slotOf(wanted: Words, link: Words = wanted): number | undefined {
    const slots = this.#slots;
    const first = firstSlotOf(link);
    for (let slot = first; slot < first + WAYS; slot++) {
      const start = slot * WORDS;
      const isSame =
        slots[start] === wanted[0] &&
        slots[start + 1] === wanted[1] &&
        slots[start + 2] === wanted[2] &&
        slots[start + 3] === wanted[3];
      if (isSame) return slot;
    }
    return undefined;
  }
}

function wordsOf(key: string, otherKey: string): Words {
  return [firstWordOf(key), lastWordOf(key), firstWordOf(otherKey), lastWordOf(otherKey)];
}

function firstSlotOf(link: Words): number {
  return (link[0] ^ link[3]) & (SLOTS - WAYS);
}
