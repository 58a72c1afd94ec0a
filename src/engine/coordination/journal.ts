import type { Mutation, Store } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { type JournalLayout, JournalRows, type JournalState, type Step } from "../storage/journal-rows.ts";

/** Commits the steps of one shard or sync. Each step takes effect whole or not at all. */
export abstract class Journal<State extends JournalState> {
  /** The state after the last step that this server has loaded or committed. */
  state: State;
  protected readonly rows: JournalRows<State>;
  readonly #writer: string;
  #isLoaded = false;

  constructor(store: Store, writer: string, layout: JournalLayout<State>) {
    this.state = layout.empty;
    this.rows = new JournalRows(store, layout);
    this.#writer = writer;
  }

  /** False while a conclusion that was drawn from its rows needs a commit to prove that they were current. */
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
  async commit(next: State, effects: Mutation[], prepared: Mutation[]): Promise<boolean> {
    assert(next.version === this.state.version, "a step is built on the latest state");
    const state = { ...next, version: this.state.version + 1, writer: this.#writer };
    // A commit that fails may still have landed, so the next step must load the state again.
    this.#isLoaded = false;
    if (!(await this.record({ state, effects }, prepared))) return false;
    this.state = state;
    this.#isLoaded = true;
    return true;
  }

  /** Resolves to the stored state, once every row of the last step is in place. */
  protected abstract recover(): Promise<State>;

  protected abstract record(step: Step<State>, prepared: Mutation[]): Promise<boolean>;
}

/** On the embedded store every write is atomic, and no other server can take a step. */
export class LocalJournal<State extends JournalState> extends Journal<State> {
  get isConfirmed(): boolean {
    return true;
  }

  noteUnconfirmedRead(): void {}

  protected recover(): Promise<State> {
    return this.rows.readState();
  }

  protected async record(step: Step<State>, prepared: Mutation[]): Promise<boolean> {
    await this.rows.writeAtOnce(step, prepared);
    return true;
  }
}

/**
 * On a shared store, one compare-and-set records a step with all its rows, and the rows are written afterwards. That
 * shuts out a worker that has lost the lease, and lets the next worker finish a step that a crash has cut off.
 */
export class DistributedJournal<State extends JournalState> extends Journal<State> {
  #isConfirmed = true;

  get isConfirmed(): boolean {
    return this.#isConfirmed;
  }

  noteUnconfirmedRead(): void {
    this.#isConfirmed = false;
  }

  protected async recover(): Promise<State> {
    const step = await this.rows.readHead();
    if (step) await this.rows.apply(step);
    return step?.state ?? this.state;
  }

  protected async record(step: Step<State>, prepared: Mutation[]): Promise<boolean> {
    if (!(await this.rows.replaceHead(step, prepared))) return false;
    await this.rows.apply(step);
    this.#isConfirmed = true;
    return true;
  }
}
