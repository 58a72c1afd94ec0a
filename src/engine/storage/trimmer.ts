import type { Range, Store } from "../../core/store.ts";

/** Drops the old end of logs. It remembers where it got to, since a store has to step over rows that it has deleted. */
export class Trimmer {
  readonly #store: Store;
  readonly #lines = new Map<string, [older: string | undefined, latest: string]>();

  constructor(store: Store) {
    this.#store = store;
  }

  async trim(log: Range, before: string): Promise<void> {
    const name = `${log.table} ${log.partition}`;
    const [older, latest = ""] = this.#lines.get(name) ?? [];
    if (before <= latest) return;
    // It starts from the bound before last. That covers rows which landed late, and any piece of a split partition that the
    // last deletion covered only in part.
    await this.#store.deleteRange({ ...log, after: older, before });
    this.#lines.set(name, [latest || undefined, before]);
  }
}
