import { ALL_NAMES, type NameBits } from "../../core/name-bits.ts";
import { firstWordOf, lastWordOf } from "../storage/key-words.ts";

/** 24 MB, among all shards. */
const ALL_SLOTS = 2 ** 21;
const WORDS = 3;

/**
 * The event names that each profile's published row ignores, so that most events are passed over without reading
 * it. It is one flat array, which the garbage collector never has to walk. A key that was pushed out is only read.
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
