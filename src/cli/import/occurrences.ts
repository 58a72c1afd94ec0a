import { contentIdOf } from "../../protocols/record.ts";
import { assert } from "../../util/assert.ts";
import { BloomFilter } from "../../util/bloom-filter.ts";
import { quickHash } from "../../util/quick-hash.ts";
import type { Row } from "./source.ts";

/** The counts are spread over several maps, because one `Map` holds at most 2²⁴ entries. */
const SHARDS = 64;

/**
 * Gives each row an id that is made from its content. Identical rows in one file are separate events, so the second
 * and later ones get a number after the id.
 *
 * Counting every row would take memory for every row. So the survey, the first pass over the file, uses a Bloom
 * filter to find the rows that may have a twin, and only those are counted.
 */
export class Occurrences {
  #noted: BloomFilter | undefined = new BloomFilter();
  /**
   * The keys are hashes. The survey adds each likeness that may occur twice, with a count of 0. The second pass adds
   * the content of each row that has such a likeness, with the number of times that it has occurred.
   */
  readonly #counts: Map<number, number>[] = [];

  note(likeness: string): void {
    assert(this.#noted, "rows are noted only during the survey");
    const hash = quickHash(likeness);
    if (this.#noted.add(hash)) this.#countsFor(hash).set(hash, 0);
  }

  /** Frees the Bloom filter, once the survey has ended. */
  endNoting(): void {
    this.#noted = undefined;
  }

  /** Call it once for each row, in the file's order. */
  nextId({ content, likeness = content }: Pick<Row, "content" | "likeness">): string {
    assert(!this.#noted, "the survey has ended before any row gets an id");
    const id = contentIdOf(content);
    const likenessHash = quickHash(likeness);
    if (!this.#countsFor(likenessHash).has(likenessHash)) return id;
    const hash = quickHash(content);
    const before = this.#countsFor(hash).get(hash) ?? 0;
    this.#countsFor(hash).set(hash, before + 1);
    return before > 0 ? `${id}_${before}` : id;
  }

  #countsFor(hash: number): Map<number, number> {
    this.#counts[hash % SHARDS] ??= new Map();
    return this.#counts[hash % SHARDS] as Map<number, number>;
  }
}
