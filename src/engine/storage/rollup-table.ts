import { getOne, type RowKey, type Store } from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";
import { type Branch, NodeTable } from "./node-table.ts";
import type { SequenceId } from "./sequence-ids.ts";

/** The row that lists the measures which every rollup is known to hold. */
const MEASURES_ROW: RowKey = { table: "meta", partition: "installation", key: "measures" };
const PARALLEL_DISCARDS = 16;

/** The only row of a rollup that changes. It holds the roots of the rollup's trees. */
export interface Head {
  /** The watermark: `timeline` and the dedup index cover the anchor's log up to this sequence id. */
  through: SequenceId;
  timeline: Branch<number>[];
  /** Each measure's part, by the measure's hash. */
  parts: Record<string, Part>;
  /** For an entity, the edition whose references it has taken in. */
  edition?: string | undefined;
  /** It makes a head differ from the one before, so that an advance which began from that one fails. */
  nonce?: number;
}

/** What one measure has made of an anchor's log, up to `through`. */
export interface Part {
  through: SequenceId;
  /** Inputs before this time have left the window, and were dropped. */
  floor: number;
  /** The summary of all inputs. A measure with no window and no `once_per` needs nothing else. */
  total?: unknown;
  /**
   * With `once_per`, the part is valid only while the start of retention lies between these two times.
   * Later, an event that has displaced another expires, and the other one counts again.
   */
  keptWithin?: [number, number] | undefined;
  inputs?: Branch<unknown>[];
  claims?: Branch<number>[];
}

export const EMPTY_HEAD: Head = { through: "", timeline: [], parts: {} };

/** A head together with its stored text, which a compare-and-set needs. */
export interface StoredHead {
  head: Head;
  text: string;
}

export function encodeHead(head: Head): StoredHead {
  return { head, text: JSON.stringify(head) };
}

/** The `rollups` table, which holds the head of each anchor that has a rollup. */
export class RollupTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async read(anchorKey: string): Promise<StoredHead | undefined> {
    const [text] = await this.#store.get([headRow(anchorKey)]);
    return text === undefined ? undefined : { head: JSON.parse(text), text };
  }

  /** Each anchor's watermark. It is empty for an anchor that has no rollup. */
  async watermarks(anchorKeys: string[]): Promise<SequenceId[]> {
    const texts = await this.#store.get(anchorKeys.map(headRow));
    return texts.map((text) => (text === undefined ? "" : (JSON.parse(text) as Head).through));
  }

  /** Resolves to false, and changes nothing, if the head is no longer `expected`. */
  replace(anchorKey: string, expected: StoredHead | undefined, next: StoredHead): Promise<boolean> {
    return this.#store.compareAndSet(headRow(anchorKey), expected?.text, next.text);
  }

  /**
   * Deletes a rollup. The head goes first, so a crash part-way leaves only nodes that nothing refers to.
   * `leavesBlank` puts an empty head in its place, which makes the compare-and-set of a first rollup that is being
   * built at the same time fail.
   */
  async discard(anchorKey: string, { leavesBlank = false } = {}): Promise<void> {
    const store = this.#store;
    const row = headRow(anchorKey);
    const blank = leavesBlank ? JSON.stringify({ ...EMPTY_HEAD, nonce: Math.random() }) : undefined;
    for (let head = await getOne(store, row); head !== blank; head = await getOne(store, row)) {
      if (await store.compareAndSet(row, head, blank)) break;
    }
    await new NodeTable(store).removeAll(anchorKey);
  }

  async discardAll(): Promise<void> {
    for await (const anchorKeys of this.walkKeys())
      await mapAtMost(anchorKeys, PARALLEL_DISCARDS, (anchorKey) => this.discard(anchorKey));
  }

  /** The keys of all anchors that have a rollup, a page at a time. */
  async *walkKeys(): AsyncGenerator<string[]> {
    for await (const rows of this.#store.walk("rollups")) yield rows.map(({ partition }) => partition);
  }

  /** Whether the last sweep that finished was for exactly these measures, given by their hashes in order. */
  async isSweptFor(hashes: string[]): Promise<boolean> {
    return (await getOne(this.#store, MEASURES_ROW)) === JSON.stringify(hashes);
  }

  /** Records the measures of a sweep that has finished. Undefined records that a sweep has begun. */
  recordSweep(hashes: string[] | undefined): Promise<void> {
    return this.#store.write([{ ...MEASURES_ROW, value: hashes ? JSON.stringify(hashes) : "" }]);
  }
}

function headRow(anchorKey: string): RowKey {
  return { table: "rollups", partition: anchorKey, key: "head" };
}
