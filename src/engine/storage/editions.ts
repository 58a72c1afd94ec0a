import { compileEdition, type Edition, type KeyRule } from "../../core/entities/edition.ts";
import type { JsonObject } from "../../core/json.ts";
import { getOne, type RowKey, type Store } from "../../core/store.ts";
import type { SequenceId } from "./sequence-ids.ts";

const EDITIONS_ROW: RowKey = { table: "meta", partition: "installation", key: "editions" };
const IN_FORCE_ROW: RowKey = { table: "meta", partition: "installation", key: "in force" };

export interface StoredEdition {
  id: string;
  rule: KeyRule;
  state: "building" | "built" | "retired";
  /** When a server last asked for it, or when it was retired. */
  changedIn: SequenceId;
  /** The build covers the rows before this sequence id, and has come as far as this anchor. */
  progress?: { before: SequenceId; anchorKey: string } | undefined;
}

/**
 * The editions of entity types that the store keeps. Every server writes references for all of them, whatever its own
 * configuration says, so none misses an event while servers differ. They are in memory, since every write needs them.
 */
export class Editions {
  all: StoredEdition[] = [];
  /** Those that are not retired. */
  written: Edition[] = [];
  /** How often this server has seen them change. */
  changes = 0;
  readonly #store: Store;
  #stored: string | undefined;
  #reads = 0;
  #latestRead = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  isBuilt(id: string): boolean {
    return this.all.some((each) => each.id === id && each.state === "built");
  }

  async refresh(): Promise<void> {
    const read = ++this.#reads;
    const stored = await getOne(this.#store, EDITIONS_ROW);
    // Reads can end out of order.
    if (read < this.#latestRead) return;
    this.#latestRead = read;
    if (stored === this.#stored) return;
    this.#stored = stored;
    this.changes++;
    this.all = JSON.parse(stored ?? "[]");
    this.written = this.all
      .filter(({ state }) => state !== "retired")
      .map(({ rule }) => compileEdition(rule));
  }

  /** `change` is called again if another server comes first. */
  async change(change: (all: StoredEdition[]) => StoredEdition[]): Promise<void> {
    for (let isDone = false; !isDone; ) {
      const stored = await getOne(this.#store, EDITIONS_ROW);
      const next = change(JSON.parse(stored ?? "[]"));
      const value = next.length > 0 ? JSON.stringify(next) : undefined;
      isDone = value === stored || (await this.#store.compareAndSet(EDITIONS_ROW, stored, value));
    }
    await this.refresh();
  }
}

/** The definitions that were last put in force. They stand in while new entity types are built. */
export async function readInForce(store: Store): Promise<JsonObject | null> {
  return JSON.parse((await getOne(store, IN_FORCE_ROW)) ?? "null");
}

export async function recordInForce(store: Store, sections: JsonObject): Promise<void> {
  const value = JSON.stringify(sections);
  if (value !== (await getOne(store, IN_FORCE_ROW))) await store.write([{ ...IN_FORCE_ROW, value }]);
}
