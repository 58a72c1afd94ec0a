import { getOne, type Mutation, type Range, type RowKey, type Store, scanAll } from "../../core/store.ts";

// The `meta` rows that say how far each shard has got: its state and, on a shared store, its latest step.

const STATES: Range = { table: "meta", partition: "ledgers" };

/** How far a queue of timers has fired. */
export interface TimerCursor {
  /** The row key of the last timer that has fired. */
  timersAfter: string;
  /** The time of the earliest timer that has not fired. */
  nextTimer?: number | undefined;
}

/** The progress and the totals of one shard's memberships, timers, feed and deliveries. */
export interface ShardState extends TimerCursor {
  /** How many steps the shard has committed. */
  version: number;
  /** The server that committed the latest step. */
  writer: string;
  feedPages: number;
  sizes: [audience: string, members: number][];
  deliveries: Record<"pending" | "failed", number>;
  /** Deliveries have a queue of timers of their own, so that a burst in one queue does not delay the other. */
  deliveryTimers: TimerCursor;
  /** The generation of definitions under which all of the shard's profiles have been recomputed. */
  sweptFor?: string | undefined;
}

export const EMPTY_SHARD_STATE: ShardState = {
  version: 0,
  writer: "",
  feedPages: 0,
  sizes: [],
  deliveries: { pending: 0, failed: 0 },
  timersAfter: "",
  deliveryTimers: { timersAfter: "" },
};

/** One step of a shard: the state after it, and the rows that it changes. */
export interface ShardStep {
  state: ShardState;
  effects: Mutation[];
}

/** The state of every shard, as of its last step whose rows have all been written. */
export async function readShardStates(store: Store, shardCount: number): Promise<ShardState[]> {
  const rows = new Map(
    (await scanAll(store, STATES)).map(({ key, value }) => [Number(key), stateOf(JSON.parse(value))]),
  );
  return Array.from({ length: shardCount }, (_, shard) => rows.get(shard) ?? EMPTY_SHARD_STATE);
}

/** The same, for only some shards. */
export async function readStatesOf(store: Store, shards: number[]): Promise<ShardState[]> {
  const values = await store.get(shards.map((shard) => ({ ...STATES, key: String(shard) })));
  return values.map((value) => (value === undefined ? EMPTY_SHARD_STATE : stateOf(JSON.parse(value))));
}

/** The rows through which one shard commits its steps. */
export class JournalRows {
  readonly #store: Store;
  readonly #stateRow: RowKey;
  /** The head holds the shard's latest step whole. Only a shared store has one. */
  readonly #headRow: RowKey;
  #knownHead: string | undefined;

  constructor(store: Store, shard: number) {
    this.#store = store;
    this.#stateRow = { ...STATES, key: String(shard) };
    this.#headRow = { table: "meta", partition: `journal ${shard}`, key: "head" };
  }

  async readState(): Promise<ShardState> {
    const stored = await getOne(this.#store, this.#stateRow);
    return stored === undefined ? EMPTY_SHARD_STATE : stateOf(JSON.parse(stored));
  }

  /** Stores a whole step in one write. */
  writeAtOnce({ state, effects }: ShardStep, prepared: Mutation[]): Promise<void> {
    return this.#store.write([...prepared, ...effects, { ...this.#stateRow, value: JSON.stringify(state) }]);
  }

  async readHead(): Promise<ShardStep | undefined> {
    this.#knownHead = await getOne(this.#store, this.#headRow);
    if (this.#knownHead === undefined) return undefined;
    const { ledger: state, effects } = JSON.parse(this.#knownHead);
    return { state: stateOf(state), effects };
  }

  /** Writes `prepared`, and then makes the step the head. Resolves to false if another server has changed the head. */
  async replaceHead({ state, effects }: ShardStep, prepared: Mutation[]): Promise<boolean> {
    const head = JSON.stringify({ ledger: state, effects });
    await this.#store.write(prepared);
    if (!(await this.#store.compareAndSet(this.#headRow, this.#knownHead, head))) return false;
    this.#knownHead = head;
    return true;
  }

  /** Writes a step's rows before its state, so that whoever reads the state also finds the rows. */
  async apply({ state, effects }: ShardStep): Promise<void> {
    await this.#store.write(effects);
    await this.#store.write([{ ...this.#stateRow, value: JSON.stringify(state), version: state.version }]);
  }
}

/** A state of store format 3 has only one queue of timers. */
function stateOf(stored: Partial<ShardState>): ShardState {
  return { ...EMPTY_SHARD_STATE, ...stored };
}
