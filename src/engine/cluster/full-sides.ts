import { MAX_LIMIT } from "../../core/config/fields.ts";
import { type Identifier, typeNameOf } from "../../core/identity/identifier.ts";
import { type Range, type Store, scanAll, scanOne } from "../../core/store.ts";
import { neighboursOfType } from "../links.ts";

const FULL: Range = { table: "meta", partition: "full" };

/** So far past the highest limit that it is a crowd under any configuration. */
const FULL_ROWS = 2 * MAX_LIMIT;
const ROWS_PER_CHECK = 2048;

/**
 * Bounds a partition of `links`. Once an identifier has very many neighbours of one type, further ones are
 * written only at their own end. Writers count nothing: now and then one looks at the side it is adding to.
 */
export class FullSides {
  readonly #store: Store;
  readonly #full: Set<string>;
  #isChecking = false;

  private constructor(store: Store, full: string[]) {
    this.#store = store;
    this.#full = new Set(full);
  }

  static async open(store: Store): Promise<FullSides> {
    return new FullSides(
      store,
      (await scanAll(store, FULL)).map(({ key }) => key),
    );
  }

  hasRoom(key: string, neighbour: Identifier): boolean {
    const side = `${key} ${typeNameOf(neighbour)}`;
    if (this.#full.has(side)) return false;
    // A check that fails is only a sample lost.
    if (Math.random() * ROWS_PER_CHECK < 1) this.#check(key, typeNameOf(neighbour), side).catch(() => {});
    return true;
  }

  async #check(key: string, type: string, side: string): Promise<void> {
    if (this.#isChecking) return;
    this.#isChecking = true;
    try {
      const rows = await scanOne(this.#store, { ...neighboursOfType(key, type), limit: FULL_ROWS });
      if (rows.length < FULL_ROWS) return;
      await this.#store.write([{ ...FULL, key: side, value: "" }]);
      this.#full.add(side);
    } finally {
      this.#isChecking = false;
    }
  }
}
