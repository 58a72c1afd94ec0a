import type { Config } from "../../core/config/config.ts";
import { messageOf, UserError } from "../../core/errors.ts";
import { type Sharing, type Store, StoreUnavailable } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import type { Editions } from "../storage/editions.ts";
import type { Erased } from "../storage/erasures.ts";
import { Heartbeats, type Member, type Terms } from "../storage/heartbeats.ts";
import type { JournalLayout, JournalState } from "../storage/journal-rows.ts";
import { LeaseTable } from "../storage/lease-table.ts";
import { LinkTable } from "../storage/link-table.ts";
import { RosterTable } from "../storage/roster-table.ts";
import { type Clock, type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import { AnnouncedCommits } from "./announced-commits.ts";
import type { Commits } from "./commits.ts";
import { CLOCK_SHARE, type CoordinationStatus, type Coordinator, type MeasuresInUse } from "./coordinator.ts";
import type { Journal } from "./journal.ts";
import { DistributedJournal } from "./journal.ts";
import { Leases } from "./leases.ts";
import { DISTRIBUTED_POLICY } from "./policy.ts";
import { Roster } from "./roster.ts";
import { StoreClock } from "./store-clock.ts";
import type { LinkGuard } from "./supernode-guard.ts";
import { SupernodeGuard } from "./supernode-guard.ts";

const BEATS_PER_LEASE = 10;
/** News takes one turn at the roster to reach the leader and another to reach a worker, which makes one heartbeat. */
const TURNS_PER_BEAT = 2;
/** A dead leader is replaced well before its own shards are due to be taken over. */
const BEATS_PER_TERM = 3;

/** What a server tells the others about its configuration. */
export interface Declaration {
  terms: Terms;
  measures: string[];
  actions: string[];
}

export interface Joining extends Declaration {
  store: Store;
  sharing: Sharing;
  clock: Clock;
  uptime?: Clock | undefined;
  name: string;
  shardCount: number;
  settlingMs: number;
  leaseMs: number;
  works: boolean;
  erased: Erased;
  editions: Editions;
  declare(config: Config, namespace: string): Declaration;
}

/**
 * The coordinator of a server that shares the store with others. At each heartbeat a server checks its clock, reads the
 * new erasures and editions, and writes its heartbeat row. It learns about the other servers, and about its shards, from the `Roster`.
 */
export class DistributedCoordinator implements Coordinator {
  readonly shardCount: number;
  readonly settlingMs: number;
  readonly policy = DISTRIBUTED_POLICY;
  readonly commits: Commits;
  readonly linkGuard: LinkGuard;
  readonly #self: Joining;
  readonly #beatMs: number;
  /** A server that cannot reach the store stops answering after this long, well before the others take it to be dead. */
  readonly #cutOffMs: number;
  readonly #storeClock: StoreClock;
  readonly #heartbeats: Heartbeats;
  readonly #leases: Leases;
  readonly #roster: Roster;
  readonly #leaving = new AbortController();
  #loops: Promise<void>[] = [];
  #beatAt = 0;
  #lastFailure = "it does not answer";

  private constructor(self: Joining) {
    this.#self = self;
    this.shardCount = self.shardCount;
    this.settlingMs = self.settlingMs;
    this.#beatMs = self.leaseMs / BEATS_PER_LEASE;
    this.#cutOffMs = self.leaseMs / 2;
    this.#storeClock = new StoreClock(self.sharing, self.settlingMs * CLOCK_SHARE, self.uptime);
    this.#heartbeats = new Heartbeats(self.store, () => this.#storeClock.now(), self.name);
    this.#leases = new Leases(new LeaseTable(self.store), self.name, self.shardCount);
    this.#roster = new Roster({
      name: self.name,
      table: new RosterTable(self.store),
      heartbeats: this.#heartbeats,
      leases: this.#leases,
      clock: () => this.#storeClock.now(),
      termMs: BEATS_PER_TERM * this.#beatMs,
    });
    this.commits = new AnnouncedCommits(self.store, self.clock, this);
    this.linkGuard = new SupernodeGuard(new LinkTable(self.store), self.clock, self.erased);
  }

  /** Throws if a running server has different terms. */
  static async join(self: Joining): Promise<DistributedCoordinator> {
    const coordinator = new DistributedCoordinator(self);
    // The first answer of a new connection is slow, and so says little about the time.
    await coordinator.#storeClock.read();
    await coordinator.#storeClock.read();
    await coordinator.#enter();
    coordinator.#loops = [coordinator.#keepBeating(), coordinator.#keepTakingTurns()];
    return coordinator;
  }

  async leave(): Promise<void> {
    this.#leaving.abort();
    await Promise.all(this.#loops);
    // If this fails, the others notice the silence.
    await this.#heartbeats
      .leave()
      .then(() => this.#roster.resign())
      .catch(() => {});
  }

  restate(config: Config, namespace: string): void {
    Object.assign(this.#self, this.#self.declare(config, namespace));
  }

  async untilOthersHaveLooked(): Promise<void> {
    const askedAt = this.#storeClock.now();
    const mayServe = (): boolean => this.#storeClock.now() - askedAt < this.#cutOffMs;
    while (mayServe() && !(await this.#haveOthersLookedSince(askedAt))) await pause(this.#beatMs / 5);
  }

  openJournal<State extends JournalState>(layout: JournalLayout<State>): Journal<State> {
    return new DistributedJournal(this.#self.store, this.#self.name, layout);
  }

  heldShards(): number[] {
    return this.#leases.held;
  }

  settledBefore(): SequenceId {
    this.checkReady();
    return sequenceIdAt(this.#self.clock() - this.settlingMs);
  }

  /** Other servers' rows land late, and their clocks differ a little from this one's. */
  resumePoint(): SequenceId {
    return sequenceIdAt(this.#self.clock() - 2 * this.settlingMs);
  }

  hasSettled({ sequenceId }: { sequenceId: SequenceId }, minAgeMs: number): boolean {
    return sequenceId < sequenceIdAt(this.#self.clock() - Math.max(2 * this.settlingMs, minAgeMs));
  }

  checkReady(): void {
    const fault = this.#isCutOff
      ? `This server has lost touch with the store: ${this.#lastFailure}`
      : this.#storeClock.faultOf(this.#self.clock);
    if (fault) throw new StoreUnavailable(fault);
  }

  async measuresOfOthers(): Promise<MeasuresInUse> {
    const { others } = this.#roster;
    const workers = [this.#self, ...others].filter(({ works }) => works);
    return {
      hashes: others.flatMap(({ measures }) => measures),
      workersAgree: new Set(workers.map(({ measures }) => measures.join())).size <= 1,
    };
  }

  async keysOfOthers(): Promise<string[]> {
    return (await this.#readOthers()).flatMap(({ actions }) => actions);
  }

  async isAlone(): Promise<boolean> {
    return (await this.#runningAmong(() => this.#readOthers())) === undefined;
  }

  async status(): Promise<CoordinationStatus> {
    const { servers, workers } = this.#roster.summary;
    const cluster = { servers, workers, shardsHeld: this.#leases.held.length };
    return { cluster, store: this.#self.sharing.usage };
  }

  /** It writes its heartbeat before its last check, so if two servers start at once, at least one sees the other. */
  async #enter(): Promise<void> {
    const running = await this.#runningAmong(() => this.#dissenters());
    if (running) throw this.#refusal(running);
    const beatAt = await this.#beat();
    const [dissenter] = await this.#dissenters();
    if (dissenter) {
      await this.#heartbeats.leave();
      throw this.#refusal(dissenter);
    }
    // An erasure that was recorded before the first heartbeat had landed did not wait for this server.
    await this.#look();
    this.#beatAt = beatAt;
  }

  /**
   * Finds a member that is really running. A fresh heartbeat may be that of a server which has just been killed, so this
   * waits until one of them beats again, or until all of their leases have run out.
   */
  async #runningAmong(members: () => Promise<Member[]>): Promise<Member | undefined> {
    const first = await members();
    for (let left = first; left.length > 0; left = await members()) {
      const running = left.find(({ heardAt }) => !first.some((member) => member.heardAt === heardAt));
      if (running) return running;
      await pause(this.#beatMs / 2);
    }
    return undefined;
  }

  /** The other servers whose terms differ from this one's. */
  async #dissenters(): Promise<Member[]> {
    return (await this.#readOthers()).filter((member) => this.#differences(member).length > 0);
  }

  #differences({ terms }: Member): string[] {
    return Object.keys(this.#self.terms).filter((name) => terms[name] !== this.#self.terms[name]);
  }

  #refusal(dissenter: Member): UserError {
    return new UserError(
      `This server cannot join those that run on this store, because they differ in ${this.#differences(dissenter).join(" and ")}. ` +
        "Give it the same, or stop them all to change that.",
    );
  }

  async #keepBeating(): Promise<void> {
    const { signal } = this.#leaving;
    for (await pause(this.#beatMs, signal); !signal.aborted; await pause(this.#beatMs, signal)) {
      try {
        await this.#storeClock.read();
        // The others have taken this server to be dead, so servers with different terms may have started since.
        if (performance.now() - this.#beatAt > this.#self.leaseMs) await this.#enter();
        else this.#beatAt = await this.#beat();
        this.#lastFailure = "it does not answer";
      } catch (error) {
        this.#lastFailure = messageOf(error);
      }
    }
  }

  /** It runs apart from the heartbeats, so that a slow compare-and-set cannot delay one. */
  async #keepTakingTurns(): Promise<void> {
    const { signal } = this.#leaving;
    for (; !signal.aborted; await pause(this.#beatMs / TURNS_PER_BEAT, signal)) {
      // A server that is cut off, or that has been refused on its return, must not lead the others.
      if (this.#isCutOff) continue;
      // If a turn fails, the next tries again.
      await this.#roster.takeTurn(this.#canWork()).catch(() => {});
    }
  }

  async #beat(): Promise<number> {
    const { terms, measures, actions, leaseMs } = this.#self;
    const beatAt = performance.now();
    const lookedAt = this.#storeClock.now();
    // A server that cannot read the erasures writes no heartbeat, and so soon stops answering requests.
    await this.#look();
    await this.#heartbeats.beat({ terms, measures, actions, leaseMs, lookedAt, works: this.#canWork() });
    return beatAt;
  }

  #look(): Promise<unknown> {
    return Promise.all([this.#self.erased.refresh(), this.#self.editions.refresh()]);
  }

  #canWork(): boolean {
    return this.#self.works && this.#storeClock.faultOf(this.#self.clock) === undefined;
  }

  get #isCutOff(): boolean {
    return performance.now() - this.#beatAt > this.#cutOffMs;
  }

  /** Whether all other servers are known to have begun a read of the erasures after this time. */
  async #haveOthersLookedSince(time: number): Promise<boolean> {
    const hasLooked = ({ lookedAt }: { lookedAt: number }): boolean => lookedAt > time;
    // A server that seems to be alone can make sure with one small read, and need not wait for the next summary.
    if (this.#roster.others.length === 0) return (await this.#readOthers()).every(hasLooked);
    await this.#roster.readSummary();
    // An earlier summary may lack a server that has just joined.
    return this.#roster.summary.takenAt > time && this.#roster.others.every(hasLooked);
  }

  /** This reads a row for every server, so it is for rare occasions, such as a start or a reload. */
  async #readOthers(): Promise<Member[]> {
    return (await this.#roster.readAll()).filter(({ name }) => name !== this.#self.name);
  }
}
