import type { Store } from "../../core/store.ts";
import type { JournalLayout, JournalState } from "../storage/journal-rows.ts";
import type { Clock, SequenceId, SequenceIds } from "../storage/sequence-ids.ts";
import { AtomicCommits } from "./atomic-commits.ts";
import type { Commits } from "./commits.ts";
import type { CoordinationStatus, Coordinator, MeasuresInUse } from "./coordinator.ts";
import type { Journal } from "./journal.ts";
import { LocalJournal } from "./journal.ts";
import { LOCAL_POLICY } from "./policy.ts";
import { NO_LINK_GUARD } from "./supernode-guard.ts";

/** The coordinator of a server that has the store to itself. It holds the only shard, and has nobody to wait for. */
export class LocalCoordinator implements Coordinator {
  readonly shardCount = 1;
  readonly settlingMs = 0;
  readonly policy = LOCAL_POLICY;
  readonly linkGuard = NO_LINK_GUARD;
  readonly commits: Commits;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #sequenceIds: SequenceIds;

  constructor(store: Store, clock: Clock, sequenceIds: SequenceIds) {
    this.commits = new AtomicCommits(store, sequenceIds);
    this.#store = store;
    this.#clock = clock;
    this.#sequenceIds = sequenceIds;
  }

  heldShards(): number[] {
    return [0];
  }

  checkReady(): void {}

  openJournal<State extends JournalState>(layout: JournalLayout<State>): Journal<State> {
    return new LocalJournal(this.#store, this.#sequenceIds.writer, layout);
  }

  settledBefore(): undefined {
    return undefined;
  }

  resumePoint(): SequenceId {
    return this.#sequenceIds.next();
  }

  /** Sequence ids stay ahead of a clock that has gone back, so here they say nothing about a row's age. */
  hasSettled({ writtenAt }: { writtenAt: number }, minAgeMs: number): boolean {
    return Math.abs(this.#clock() - writtenAt) >= minAgeMs;
  }

  async untilOthersHaveLooked(): Promise<void> {}

  async measuresOfOthers(): Promise<MeasuresInUse> {
    return { hashes: [], workersAgree: true };
  }

  async keysOfOthers(): Promise<string[]> {
    return [];
  }

  async isAlone(): Promise<boolean> {
    return true;
  }

  restate(): void {}

  async status(): Promise<CoordinationStatus> {
    return {};
  }

  async leave(): Promise<void> {}
}
