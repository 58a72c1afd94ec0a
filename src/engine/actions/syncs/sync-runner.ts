import { messageOf } from "../../../core/errors.ts";
import type { Store } from "../../../core/store.ts";
import type { Sync } from "../../../core/sync.ts";
import { NEVER } from "../../../core/window.ts";
import { RateLimiter } from "../../../util/rate-limiter.ts";
import type { Coordinator } from "../../coordination/coordinator.ts";
import type { Journal } from "../../coordination/journal.ts";
import type { Profiles } from "../../profiles/profiles.ts";
import { type Erased, scrubRequestRows } from "../../storage/erasures.ts";
import type { Clock, SequenceId, SequenceIds } from "../../storage/sequence-ids.ts";
import type { ShardState } from "../../storage/shard-states.ts";
import { isWaitOver, trimQueues } from "../../storage/sync-queues.ts";
import { SYNC_LISTS } from "../../storage/sync-records.ts";
import { EMPTY_SYNC_STATE, journalOfSync, type Pass, type SyncState } from "../../storage/sync-states.ts";
import { Transaction } from "../../storage/transaction.ts";
import { Trimmer } from "../../storage/trimmer.ts";
import { firingId } from "../firing-rules.ts";
import type { Failure, Sender } from "../sender.ts";
import { endRound } from "./answers.ts";
import { type Batch, beginRound, type Change, type Round } from "./batches.ts";
import { advancePass, takeIn, takeLogged, unreadIds, wakeWaiting } from "./intake.ts";
import { Ledger } from "./ledger.ts";

/** While more records are known to be coming, a batch waits this long to fill. */
const FILL_MS = 3000;
const TRIM_EVERY_MS = 600_000;
/** No wait is longer, so a later end was set under a wrong clock. */
const LONGEST_WAIT_MS = 3_600_000;

export interface SyncParts {
  store: Store;
  clock: Clock;
  coordinator: Coordinator;
  sequenceIds: SequenceIds;
  erased: Erased;
  profiles: Profiles;
}

interface RoundUnderWay {
  round: Round;
  /** That of the step which began it. */
  version: number;
  /** Set once every request has ended. */
  failures?: (Failure | undefined)[];
}

/** Takes the steps of one sync. It has at most one round of requests under way, so changes to a record stay in order. */
export class SyncRunner {
  readonly #parts: SyncParts;
  readonly #key: string;
  /** Undefined for a sync that has been removed from the configuration. */
  readonly #sync: Sync | undefined;
  readonly #sender: Sender;
  readonly #wake: () => void;
  readonly #journal: Journal<SyncState>;
  readonly #trimmer: Trimmer;
  readonly #limiters = { add: new RateLimiter(), remove: new RateLimiter() };
  #underWay: RoundUnderWay | undefined;
  /** The latest round that this runner began. It knows when that has ended, so it need not wait for it. */
  #ownRound: SequenceId | undefined;
  /** The limiter that last kept a round from beginning. */
  #awaited: RateLimiter | undefined;
  #fillsUntil: number | undefined;
  #trimmedAt = 0;

  constructor(parts: SyncParts, key: string, sync: Sync | undefined, sender: Sender, wake: () => void) {
    this.#parts = parts;
    this.#key = key;
    this.#sync = sync;
    this.#sender = sender;
    this.#wake = wake;
    this.#journal = parts.coordinator.openJournal(journalOfSync(key));
    this.#trimmer = new Trimmer(parts.store);
  }

  /** How soon it needs another step, if the shards log nothing new. */
  get dueInMs(): number {
    if (this.#underWay) return this.#underWay.failures ? 0 : NEVER;
    const { waiting, passes } = this.#journal.state;
    return passes.length > 0
      ? 0
      : Math.max(Math.min((waiting.nextTimer ?? NEVER) - this.#parts.clock(), this.#sendsInMs), 0);
  }

  /** Resolves to whether it has more to take in. */
  async step(shards: ShardState[], request: SequenceId | undefined, isSweeping: boolean): Promise<boolean> {
    if (this.#underWay && !this.#underWay.failures) return false;
    await this.recordAnswers();
    await this.#journal.load();
    await this.#commit(async (ledger) => {
      const { state, now } = ledger.transaction;
      this.#plan(ledger, request);
      // The two would read the same lists, and neither sees what the other has written before the commit.
      if (state.passes.length > 0) return advancePass(ledger, this.#sync);
      const ids = await takeLogged(ledger, shards);
      if (this.#sync) await takeIn(ledger, ids);
      if (isWaitOver(state.waiting.nextTimer, now)) await wakeWaiting(ledger);
    });
    const isBehind = unreadIds(this.#key, this.#journal.state, shards) > 0;
    const isFilling =
      (isBehind || isSweeping) && this.#journal.state.counts.pending < (this.#sync?.batch ?? 0);
    this.#fillsUntil = isFilling ? (this.#fillsUntil ?? this.#parts.clock() + FILL_MS) : undefined;
    if (this.#sync && this.#sendsInMs <= 0) await this.#beginRound(this.#sync);
    await this.#trim();
    return isBehind;
  }

  async recordAnswers(): Promise<void> {
    const { round, version, failures } = this.#underWay ?? {};
    const sync = this.#sync;
    if (!round || !failures || !sync) return;
    // If this fails, the queue's cursor has not moved, and the same records are sent again.
    this.#underWay = undefined;
    await this.#journal.load();
    if (this.#journal.state.version === version)
      await this.#commit((ledger) => endRound(ledger, sync, round, failures));
  }

  get #sendsInMs(): number {
    const { ready, outage, sending, passes } = this.#journal.state;
    if (
      !this.#sync ||
      ready.page === ready.pages ||
      passes.some((pass) => pass === "retry" || pass.startsWith("delete"))
    )
      return NEVER;
    const waitMs =
      Math.max(
        outage?.until ?? 0,
        this.#fillsUntil ?? 0,
        sending && sending.round !== this.#ownRound ? sending.until : 0,
      ) - this.#parts.clock();
    return Math.max(waitMs > LONGEST_WAIT_MS ? 0 : waitMs, this.#awaited?.waitMs ?? 0);
  }

  /** Adds the passes that a change of configuration, a restore or an operator calls for. */
  #plan({ transaction }: Ledger, request: SequenceId | undefined): void {
    const { state } = transaction;
    const destination = this.#sync?.destination;
    const add = (...passes: Pass[]): void =>
      void state.passes.push(...passes.filter((pass) => !state.passes.includes(pass, 1)));
    const isAsked = request !== state.request;
    if (destination === state.destination && !isAsked) return;
    if (destination === undefined) {
      const { ready } = state;
      Object.assign(ready, { page: ready.pages, offset: 0 });
      Object.assign(state, {
        passes: [],
        passedThrough: undefined,
        counts: { ...EMPTY_SYNC_STATE.counts },
        lastFailure: undefined,
      });
      add(...SYNC_LISTS.map((list) => `delete ${list}` as const));
    } else if (destination !== state.destination) add(state.destination === undefined ? "members" : "resend");
    if (destination !== undefined && isAsked) add("adopt", "retry");
    Object.assign(state, { destination, request, outage: undefined });
  }

  async #beginRound(sync: Sync): Promise<void> {
    const takeTurn = (change: Change): boolean => {
      const hasTurn = this.#limiters[change].take(sync[change].rate);
      this.#awaited = hasTurn ? undefined : this.#limiters[change];
      return hasTurn;
    };
    const { clock, coordinator, profiles, sequenceIds } = this.#parts;
    this.#fillsUntil = undefined;
    let round: Round | undefined;
    let beginsBy = NEVER;
    const isCommitted = await this.#commit(async (ledger) => {
      round = await beginRound(ledger, sync, profiles, takeTurn);
      if (round.batches.length === 0) return endRound(ledger, sync, round, []);
      if (coordinator.settlingMs > 0) beginsBy = clock() + coordinator.settlingMs / 2;
      const until = clock() + coordinator.settlingMs + Math.max(sync.add.timeoutMs, sync.remove.timeoutMs);
      this.#ownRound = sequenceIds.next();
      ledger.transaction.state.sending = { round: this.#ownRound, until };
    });
    // After a slow commit, the requests could outlast the time that other servers wait for them.
    if (!isCommitted || !round?.batches.length || this.#sender.isStopping || clock() > beginsBy) return;
    const underWay: RoundUnderWay = { round, version: this.#journal.state.version };
    this.#underWay = underWay;
    this.#sender.follow(
      Promise.all(round.batches.map((batch) => this.#send(sync, batch, underWay.version))),
      (failures) => {
        underWay.failures = failures;
        this.#wake();
      },
    );
  }

  #send(sync: Sync, { change, records: sent }: Batch, version: number): Promise<Failure | undefined> {
    const records = sent.map(({ value }) => value);
    const id = firingId(sync.name, `${version} ${sent[0]?.hash}`);
    const webhook = sync[change];
    const isNamedByUrl = change === "remove" && webhook.hasVariableUrl && sync.batch === 1;
    return this.#sender
      .send(webhook, id, () => ({ records }), isNamedByUrl ? "" : JSON.stringify({ records }))
      .catch((error): Failure => ({ error: messageOf(error) }));
  }

  /** Resolves to false if another server has taken a step meanwhile. */
  async #commit(work: (ledger: Ledger) => Promise<void>): Promise<boolean> {
    const { store, clock, coordinator, erased, sequenceIds } = this.#parts;
    coordinator.checkReady();
    const before = this.#journal.state;
    const transaction = new Transaction(store, structuredClone(before), clock());
    const ledger = new Ledger(transaction, this.#key);
    await work(ledger);
    ledger.finish();
    const hasDeletedAll = before.passes.at(-1)?.startsWith("delete") && transaction.state.passes.length === 0;
    const hasForgottenErased =
      ledger.forgotten.some((key) => erased.has(key)) || (hasDeletedAll && !erased.isEmpty);
    const prepared = hasForgottenErased ? scrubRequestRows(store, sequenceIds, transaction.now) : [];
    const effects = transaction.finish();
    if (effects.length === 0 && JSON.stringify(transaction.state) === JSON.stringify(before)) return true;
    if (await this.#journal.commit(transaction.state, effects, prepared)) return true;
    await this.#journal.load();
    return false;
  }

  async #trim(): Promise<void> {
    const now = this.#parts.clock();
    if (Math.abs(now - this.#trimmedAt) < TRIM_EVERY_MS) return;
    await trimQueues(this.#trimmer, this.#key, this.#journal.state, now - TRIM_EVERY_MS);
    this.#trimmedAt = now;
  }
}
