import { getOne, type Mutation, type Range, type RowKey, type Store, scanAll } from "../../core/store.ts";
import type { Context } from "../context.ts";

const LEDGERS: Range = { table: "meta", partition: "ledgers" };

/** Where one shard's memberships, timers, feed and deliveries stand. */
export interface ShardState {
  version: number;
  writer: string;
  feedPages: number;
  sizes: [audience: string, members: number][];
  deliveries: Record<"pending" | "failed", number>;
  /** The key of the last timer that has rung, and the time of the next. */
  timersAfter: string;
  nextTimer?: number | undefined;
  /** The definitions that every profile has been looked at under. */
  sweptFor?: string | undefined;
}

const EMPTY: ShardState = {
  version: 0,
  writer: "",
  feedPages: 0,
  sizes: [],
  deliveries: { pending: 0, failed: 0 },
  timersAfter: "",
};

interface Head {
  ledger: ShardState;
  effects: Mutation[];
}

/** Every shard's, as of its last step whose rows are all in place. */
export async function readShardStates({ store, coordinator }: Context): Promise<ShardState[]> {
  const rows = new Map(
    (await scanAll(store, LEDGERS)).map(({ key, value }) => [Number(key), JSON.parse(value)]),
  );
  return Array.from({ length: coordinator.shardCount }, (_, shard) => rows.get(shard) ?? EMPTY);
}

/**
 * Makes each step of a shard atomic. On a shared store, one compare-and-set records the step with all its rows,
 * which shuts out a worker that has lost the lease, and lets the next one finish writing them.
 */
export class Journal {
  ledger = EMPTY;
  readonly #store: Store;
  readonly #writer: string;
  readonly #headRow: RowKey;
  readonly #ledgerRow: RowKey;
  #head: string | undefined;
  #isLoaded = false;

  constructor({ store, sequenceIds }: Context, shard: number) {
    this.#store = store;
    this.#writer = sequenceIds.writer;
    this.#headRow = { table: "meta", partition: `journal ${shard}`, key: "head" };
    this.#ledgerRow = { ...LEDGERS, key: String(shard) };
  }

  /** Resolves to whether another server has taken a step since this one last looked. */
  async load(): Promise<boolean> {
    if (this.#isLoaded) return false;
    const known = this.ledger.version;
    if (this.#store.sharing) {
      this.#head = await getOne(this.#store, this.#headRow);
      if (this.#head !== undefined) await this.#apply(JSON.parse(this.#head));
    } else {
      const stored = await getOne(this.#store, this.#ledgerRow);
      this.ledger = stored === undefined ? EMPTY : JSON.parse(stored);
    }
    this.#isLoaded = true;
    return this.ledger.version !== known && this.ledger.writer !== this.#writer;
  }

  /** Resolves to false if another server got in first. `prepared` are rows that mean nothing without the step. */
  async commit(next: ShardState, effects: Mutation[], prepared: Mutation[]): Promise<boolean> {
    const ledger = { ...next, version: this.ledger.version + 1, writer: this.#writer };
    this.#isLoaded = false;
    if (this.#store.sharing) {
      const head = JSON.stringify({ ledger, effects } satisfies Head);
      await this.#store.write(prepared);
      if (!(await this.#store.compareAndSet(this.#headRow, this.#head, head))) return false;
      this.#head = head;
      await this.#apply({ ledger, effects });
    } else {
      await this.#store.write([
        ...prepared,
        ...effects,
        { ...this.#ledgerRow, value: JSON.stringify(ledger) },
      ]);
      this.ledger = ledger;
    }
    this.#isLoaded = true;
    return true;
  }

  async #apply({ ledger, effects }: Head): Promise<void> {
    await this.#store.write(effects);
    await this.#store.write([{ ...this.#ledgerRow, value: JSON.stringify(ledger), version: ledger.version }]);
    this.ledger = ledger;
  }
}
