import type { Mutation, Store } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { EMPTY_SHARD_STATE, JournalRows, type ShardState, type ShardStep } from "../storage/shard-states.ts";

/** Commits the steps of one shard. Each step takes effect whole or not at all. */
export abstract class Journal {
  /** The shard's state after the last step that this server has loaded or committed. */
  state = EMPTY_SHARD_STATE;
  protected readonly rows: JournalRows;
  readonly #writer: string;
  #isLoaded = false;

  constructor(store: Store, writer: string, shard: number) {
    this.rows = new JournalRows(store, shard);
    this.#writer = writer;
  }

  /** False while a conclusion that was drawn from the shard's rows needs a commit to prove that they were current. */
  abstract get isConfirmed(): boolean;

  /** Says that work was found to change nothing, which is true only if no other server has taken a step meanwhile. */
  abstract noteUnconfirmedRead(): void;

  /** Resolves to whether another server has taken a step since this server last loaded or committed. */
  async load(): Promise<boolean> {
    if (this.#isLoaded) return false;
    const knownVersion = this.state.version;
    this.state = await this.recover();
    this.#isLoaded = true;
    return this.state.version !== knownVersion && this.state.writer !== this.#writer;
  }

  /** Resolves to false if another server committed first. `prepared` holds rows that mean nothing without the step. */
  async commit(next: ShardState, effects: Mutation[], prepared: Mutation[]): Promise<boolean> {
    assert(next.version === this.state.version, "a step is built on the shard's latest state");
    const state = { ...next, version: this.state.version + 1, writer: this.#writer };
    // A commit that fails may still have landed, so the next step must load the state again.
    this.#isLoaded = false;
    if (!(await this.record({ state, effects }, prepared))) return false;
    this.state = state;
    this.#isLoaded = true;
    return true;
  }

  /** Resolves to the stored state, once every row of the last step is in place. */
  protected abstract recover(): Promise<ShardState>;

  protected abstract record(step: ShardStep, prepared: Mutation[]): Promise<boolean>;
}

/** On the embedded store every write is atomic, and no other server can take a step. */
export class LocalJournal extends Journal {
  get isConfirmed(): boolean {
    return true;
  }

  noteUnconfirmedRead(): void {}

  protected recover(): Promise<ShardState> {
    return this.rows.readState();
  }

  protected async record(step: ShardStep, prepared: Mutation[]): Promise<boolean> {
    await this.rows.writeAtOnce(step, prepared);
    return true;
  }
}

/**
 * On a shared store, one compare-and-set records a step with all its rows, and the rows are written afterwards. That
 * shuts out a worker that has lost the lease, and lets the next worker finish a step that a crash has cut off.
 */
export class DistributedJournal extends Journal {
  #isConfirmed = true;

  get isConfirmed(): boolean {
    return this.#isConfirmed;
  }

  noteUnconfirmedRead(): void {
    this.#isConfirmed = false;
  }

  protected async recover(): Promise<ShardState> {
    const step = await this.rows.readHead();
    if (step) await this.rows.apply(step);
    return step?.state ?? this.state;
  }

  protected async record(step: ShardStep, prepared: Mutation[]): Promise<boolean> {
    if (!(await this.rows.replaceHead(step, prepared))) return false;
    await this.rows.apply(step);
    this.#isConfirmed = true;
    return true;
  }
}
