import { MAX_LIMIT } from "../../core/config/fields.ts";
import { typeNameOf } from "../../core/identity/identifier.ts";
import type { Erased } from "../storage/erasures.ts";
import type { LinkTable, Side } from "../storage/link-table.ts";
import type { Direction, Link } from "../storage/links.ts";
import type { Clock } from "../storage/sequence-ids.ts";

/** A side is full at this many links. That is far enough past the highest limit that no configuration needs more. */
const FULL_LINKS = 2 * MAX_LIMIT;
/** On average, a side is read once for this many rows that are written to it. */
const ROWS_PER_CHECK = 2048;
/** A side that was found full longer ago than this may have been emptied by retention. */
const TRUSTED_MS = 3_600_000;
/** An erasure may still be emptying a side this long after the erasure's time. */
const PURGE_MS = 600_000;

/** Decides whether a link is written at one of its two ends. */
export interface LinkGuard {
  hasRoom(link: Link, direction: Direction): boolean;
  /** Whether an identifier that has this many links stored may have others that were left out. */
  mayHaveLeftOut(storedLinks: number): boolean;
}

/** Lets every link be written at both ends. */
export const NO_LINK_GUARD: LinkGuard = { hasRoom: () => true, mayHaveLeftOut: () => false };

interface FullSide {
  foundAt: number;
  /** An outgoing link that is later than this is too far down the side to matter. */
  latest: number;
}

/**
 * Bounds the size of a partition of `links`. A side is an identifier's links of one type, in one direction. Once a side
 * is full, further links are written only at their other end, unless they are earlier than those that it holds.
 * Writers keep no counts. Instead, a writer now and then reads the side that it is adding to.
 */
export class SupernodeGuard implements LinkGuard {
  readonly #links: LinkTable;
  readonly #clock: Clock;
  readonly #erased: Erased;
  readonly #full = new Map<string, FullSide>();
  #isChecking = false;

  constructor(links: LinkTable, clock: Clock, erased: Erased) {
    this.#links = links;
    this.#clock = clock;
    this.#erased = erased;
  }

  hasRoom({ anchor, other, time }: Link, direction: Direction): boolean {
    const [{ key }, { identifier }] = direction === "outgoing" ? [anchor, other] : [other, anchor];
    const type = typeNameOf(identifier);
    const name = `${key} ${type} ${direction}`;
    const full = this.#full.get(name);
    if (full && full.foundAt > Math.max(this.#clock() - TRUSTED_MS, this.#erased.timeOf(key) + PURGE_MS))
      return direction === "outgoing" && time <= full.latest;
    // A check that fails can be ignored, since a later write makes another.
    if (this.#full.delete(name) || Math.random() * ROWS_PER_CHECK < 1)
      this.#check(name, { key, type, direction }).catch(() => {});
    return true;
  }

  mayHaveLeftOut(storedLinks: number): boolean {
    return storedLinks > MAX_LIMIT;
  }

  async #check(name: string, side: Side): Promise<void> {
    if (this.#isChecking) return;
    this.#isChecking = true;
    try {
      const foundAt = this.#clock();
      const rows = await this.#links.firstOfSide(side, 2 * FULL_LINKS);
      const others = new Set<string>();
      const last = rows.find(({ other }) => others.add(other).size === FULL_LINKS);
      if (last) this.#full.set(name, { foundAt, latest: last.time ?? 0 });
    } finally {
      this.#isChecking = false;
    }
  }
}
