import { MAX_LIMIT } from "../../core/config/fields.ts";
import { typeNameOf } from "../../core/identity/identifier.ts";
import { scanOne } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { type Direction, type Link, linksOfType, readLinkRow } from "../storage/links.ts";

/** This is far enough past the highest limit that no configuration needs more. */
const FULL_LINKS = 2 * MAX_LIMIT;
const ROWS_PER_CHECK = 2048;
/** Retention may have emptied a side that was found full this long ago. */
const TRUSTED_MS = 3_600_000;
/** An erasure may still be emptying a side this long after its time. */
const PURGE_MS = 600_000;

interface Full {
  foundAt: number;
  /** For outgoing links, the latest time at which one can still matter. */
  latest: number;
}

/**
 * Bounds a partition of `links`. A side is an identifier's links of one type, in one direction. Once a side is full,
 * further links are written only at their other end, unless they are earlier than those that it holds. Writers count
 * nothing: now and then one reads the side that it is adding to.
 */
export class SupernodeGuard {
  readonly #context: Pick<Context, "store" | "clock" | "erased">;
  readonly #full = new Map<string, Full>();
  #isChecking = false;

  constructor(context: Pick<Context, "store" | "clock" | "erased">) {
    this.#context = context;
  }

  hasRoom({ anchor, other, time }: Link, direction: Direction): boolean {
    const { clock, erased } = this.#context;
    const [{ key }, { identifier }] = direction === "outgoing" ? [anchor, other] : [other, anchor];
    const type = typeNameOf(identifier);
    const side = `${key} ${type} ${direction}`;
    const full = this.#full.get(side);
    if (full && full.foundAt > Math.max(clock() - TRUSTED_MS, erased.timeOf(key) + PURGE_MS))
      return direction === "outgoing" && time <= full.latest;
    // A check that fails is only a sample lost.
    if (this.#full.delete(side) || Math.random() * ROWS_PER_CHECK < 1)
      this.#check(side, key, type, direction).catch(() => {});
    return true;
  }

  async #check(side: string, key: string, type: string, direction: Direction): Promise<void> {
    if (this.#isChecking) return;
    this.#isChecking = true;
    try {
      const foundAt = this.#context.clock();
      const rows = await scanOne(this.#context.store, {
        ...linksOfType(key, type, direction),
        limit: 2 * FULL_LINKS,
      });
      const others = new Set<string>();
      const last = rows.map(readLinkRow).find(({ other }) => others.add(other).size === FULL_LINKS);
      if (last) this.#full.set(side, { foundAt, latest: last.time ?? 0 });
    } finally {
      this.#isChecking = false;
    }
  }
}
