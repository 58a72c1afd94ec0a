import { getOne, type Mutation, type RowKey, type Store } from "../../core/store.ts";

export interface JournalState {
  /** How many steps have been committed. */
  version: number;
  /** The server that committed the latest step. */
  writer: string;
}

/** Where something that works in steps, such as a shard or a sync, keeps its state. */
export interface JournalLayout<State> {
  stateRow: RowKey;
  /** The head holds the latest step whole. Only a shared store has one. */
  headRow: RowKey;
  /** The state before the first step. It also fills in what a state of an earlier format lacks. */
  empty: State;
}

/** The state after one step, and the rows that the step changes. */
export interface Step<State> {
  state: State;
  effects: Mutation[];
}

/** The rows through which steps are committed. */
export class JournalRows<State extends JournalState> {
  readonly #store: Store;
  readonly #layout: JournalLayout<State>;
  #knownHead: string | undefined;

  constructor(store: Store, layout: JournalLayout<State>) {
    this.#store = store;
    this.#layout = layout;
  }

  async readState(): Promise<State> {
    const { stateRow, empty } = this.#layout;
    return { ...empty, ...JSON.parse((await getOne(this.#store, stateRow)) ?? "{}") };
  }

  /** Stores a whole step in one write. */
  writeAtOnce({ state, effects }: Step<State>, prepared: Mutation[]): Promise<void> {
    return this.#store.write([
      ...prepared,
      ...effects,
      { ...this.#layout.stateRow, value: JSON.stringify(state) },
    ]);
  }

  async readHead(): Promise<Step<State> | undefined> {
    this.#knownHead = await getOne(this.#store, this.#layout.headRow);
    if (this.#knownHead === undefined) return undefined;
    const { ledger: state, effects } = JSON.parse(this.#knownHead);
    return { state: { ...this.#layout.empty, ...state }, effects };
  }

  /** Writes `prepared`, and then makes the step the head. Resolves to false if another server has changed the head. */
  async replaceHead({ state, effects }: Step<State>, prepared: Mutation[]): Promise<boolean> {
    const head = JSON.stringify({ ledger: state, effects });
    await this.#store.write(prepared);
    if (!(await this.#store.compareAndSet(this.#layout.headRow, this.#knownHead, head))) return false;
    this.#knownHead = head;
    return true;
  }

  /** Writes a step's rows before its state, so that whoever reads the state also finds the rows. */
  async apply({ state, effects }: Step<State>): Promise<void> {
    await this.#store.write(effects);
    await this.#store.write([
      { ...this.#layout.stateRow, value: JSON.stringify(state), version: state.version },
    ]);
  }
}
