import { MAX_LIMIT } from "../../core/config/fields.ts";
import { typeNameOf } from "../../core/identity/identifier.ts";
import { type Range, type Store, scanAll, scanOne } from "../../core/store.ts";
import { type Direction, type Link, linksOfType, readLinkRow } from "../links.ts";

/** A row for each full side. For outgoing links, it holds the latest time at which a link can still matter. */
const FULL: Range = { table: "meta", partition: "full" };

/** This is far enough past the highest limit that no configuration needs more. */
const FULL_LINKS = 2 * MAX_LIMIT;
const ROWS_PER_CHECK = 2048;

/**
 * Bounds a partition of `links`. A side is an identifier's links of one type, in one direction. Once a side is full,
 * further links are written only at their other end, unless they are earlier than those that it holds. Writers count
 * nothing: now and then one reads the side that it is adding to.
 */
export class FullSides {
  readonly #store: Store;
  readonly #full: Map<string, string>;
  #isChecking = false;

  private constructor(store: Store, full: Map<string, string>) {
    this.#store = store;
    this.#full = full;
  }

  static async open(store: Store): Promise<FullSides> {
    return new FullSides(store, new Map((await scanAll(store, FULL)).map(({ key, value }) => [key, value])));
  }

  hasRoom({ anchor, other, time }: Link, direction: Direction): boolean {
    const [{ key }, { identifier }] = direction === "outgoing" ? [anchor, other] : [other, anchor];
    const type = typeNameOf(identifier);
    const latest = this.#full.get(sideName(key, type, direction));
    if (latest !== undefined) return direction === "outgoing" && time <= Number(latest);
    // A check that fails is only a sample lost.
    if (Math.random() * ROWS_PER_CHECK < 1) this.#check(key, type, direction).catch(() => {});
    return true;
  }

  async #check(key: string, type: string, direction: Direction): Promise<void> {
    if (this.#isChecking) return;
    this.#isChecking = true;
    try {
      const rows = await scanOne(this.#store, {
        ...linksOfType(key, type, direction),
        limit: 2 * FULL_LINKS,
      });
      const others = new Set<string>();
      const last = rows.find((row) => others.add(readLinkRow(row).other).size === FULL_LINKS);
      if (!last) return;
      const side = sideName(key, type, direction);
      const value = direction === "outgoing" ? String(readLinkRow(last).time) : "";
      await this.#store.write([{ ...FULL, key: side, value }]);
      this.#full.set(side, value);
    } finally {
      this.#isChecking = false;
    }
  }
}

/** Whether some of the links that a key's events have made are stored only at their other end. */
export async function hasFullOutgoingSide(store: Store, key: string): Promise<boolean> {
  const sides = await scanAll(store, { ...FULL, after: `${key} `, before: `${key}!` });
  return sides.some(({ value }) => value !== "");
}

function sideName(key: string, type: string, direction: Direction): string {
  return direction === "outgoing" ? `${key} ${type}@` : `${key} ${type}`;
}
