import { contentIdOf } from "../../protocols/record.ts";
import { BloomFilter } from "../../util/bloom-filter.ts";
import { quickHash } from "../../util/quick-hash.ts";
import type { Row } from "./source.ts";

/** A `Map` holds at most 2²⁴ entries. */
const SHARDS = 64;

/** Numbers a file's identical rows. A first reading finds those that may have a twin, and only they take memory. */
export class Occurrences {
  #noted: BloomFilter | undefined = new BloomFilter();
  /** By hash. A likeness is there with 0 from the first reading; a content, once it has been met. */
  readonly #counts: Map<number, number>[] = [];

  note(likeness: string): void {
    const hash = quickHash(likeness);
    if (this.#noted?.add(hash)) this.#countsFor(hash).set(hash, 0);
  }

  /** Frees the first reading's memory. */
  endNoting(): void {
    this.#noted = undefined;
  }

  /** Ask once for each row, in the file's order. */
  nextId({ content, likeness = content }: Pick<Row, "content" | "likeness">): string {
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
