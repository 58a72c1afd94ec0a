import { ALL_NAMES, type NameBits } from "../../core/name-bits.ts";
import { firstWordOf, lastWordOf } from "../storage/key-words.ts";

/** This takes 24 MB, for all shards together. */
const ALL_SLOTS = 2 ** 21;
const WORDS = 3;

/**
 * Remembers which event names cannot change each profile's audiences, so that most events are skipped without reading
 * the published row. It is one flat array, which the garbage collector never has to walk. When two keys collide, the
 * older one is forgotten, which only costs a read.
 */
export class WatchList {
  readonly #slots: Int32Array;

  constructor(shardCount: number) {
    this.#slots = new Int32Array(Math.ceil(ALL_SLOTS / shardCount) * WORDS);
  }

  set(key: string, watched: NameBits): void {
    const start = this.#startOf(key);
    this.#slots[start] = firstWordOf(key);
    this.#slots[start + 1] = lastWordOf(key);
    this.#slots[start + 2] = ALL_NAMES & ~watched;
  }

  ignores(key: string, names: NameBits): boolean {
    const start = this.#startOf(key);
    const slots = this.#slots;
    const isKnown = slots[start] === firstWordOf(key) && slots[start + 1] === lastWordOf(key);
    return isKnown && (names & ~(slots[start + 2] as number)) === 0;
  }

  #startOf(key: string): number {
    return ((firstWordOf(key) >>> 0) % (this.#slots.length / WORDS)) * WORDS;
  }
}
