import { Batcher } from "../core/batcher.ts";
import { groupsOf, groupsWeighing } from "../core/groups.ts";
import type { FullSides } from "./cluster/full-sides.ts";
import { Commit, type Filing } from "./commit.ts";
import type { Context } from "./context.ts";
import { mustWait, myTurnAgain } from "./turns.ts";
import { tooSlow, type WorkLog } from "./work/work-log.ts";
import { WrittenRows } from "./written-rows.ts";

/** About 1,000 ordinary events, which a shared store writes well within its settling time. */
const MAX_SHARED_COMMIT_CHARACTERS = 2 ** 20;
const CHARACTERS_PER_IDENTIFIER = 300;
const ATTEMPTS = 4;

/**
 * Appends events to their anchors' queues and writes their links, reading nothing. Commits run one at
 * a time, so none is acknowledged before an earlier one has written the links that it skips.
 */
export class Filer {
  readonly #context: Context;
  readonly #work: WorkLog;
  readonly #sides: FullSides | undefined;
  readonly #commits = new Batcher<Filing[]>((requests) => this.#commit(requests.flat()));
  readonly #written = new WrittenRows();
  #marking: Promise<unknown> = Promise.resolve();

  constructor(context: Context, work: WorkLog, sides: FullSides | undefined) {
    this.#context = context;
    this.#work = work;
    this.#sides = sides;
  }

  async file(filings: Filing[]): Promise<void> {
    if (filings.length > 0) await this.#commits.submit(filings);
  }

  async idle(): Promise<void> {
    await this.#commits.idle();
    await this.#marking;
  }

  async #commit(filings: Filing[]): Promise<void> {
    if (mustWait()) await myTurnAgain();
    if (!this.#context.store.sharing) return this.#commitAlone(filings);
    for (const group of groupsWeighing(filings, MAX_SHARED_COMMIT_CHARACTERS, costOf)) {
      await this.#commitAmongOthers(group, ATTEMPTS);
    }
  }

  /** One atomic write, so rows appear in the order of their stamps. */
  async #commitAlone(filings: Filing[]): Promise<void> {
    const { store, stamps } = this.#context;
    const commit = new Commit(this.#context, this.#written, undefined, filings);
    try {
      await store.write([...commit.rows, ...this.#work.entries(commit), stamps.record()]);
    } catch (error) {
      commit.abandon();
      throw error;
    }
    this.#work.noteWritten();
  }

  /** A row that lands late may be behind a watermark. So it does not count, and is written again. */
  async #commitAmongOthers(filings: Filing[], attempts: number): Promise<void> {
    this.#context.fleet.checkReady();
    const startedAt = performance.now();
    const commit = new Commit(this.#context, this.#written, this.#sides, filings);
    let isInTime = false;
    try {
      isInTime = await this.#writeBy(commit, startedAt + this.#context.fleet.settlingMs / 2);
    } finally {
      if (!isInTime) commit.abandon();
    }
    if (isInTime) return;
    if (attempts === 1) throw tooSlow();
    for (const half of groupsOf(filings, Math.ceil(filings.length / 2))) {
      await this.#commitAmongOthers(half, attempts - 1);
    }
  }

  /** Announced first, so that a worker can finish whatever a crash leaves half written. */
  async #writeBy(commit: Commit, deadline: number): Promise<boolean> {
    const { store, fleet } = this.#context;
    for (const rows of [this.#work.announcements(commit), commit.rows]) {
      await store.write(rows);
      if (performance.now() > deadline) return false;
      // The monotonic clock stops while a machine is suspended; the wall clock then jumps.
      fleet.checkReady();
    }
    // Nobody waits for this. Without it, a worker files the same events again, as repeats.
    const marked = store.write(this.#work.entries(commit)).catch(() => {});
    this.#marking = this.#marking.then(() => marked);
    return true;
  }
}

function costOf({ identifiers, encoded }: Filing): number {
  return encoded.length + identifiers.length * CHARACTERS_PER_IDENTIFIER;
}
