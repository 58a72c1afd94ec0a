import type { Config } from "../../core/config/config.ts";
import { messageOf, UserError } from "../../core/errors.ts";
import { type Sharing, type Store, StoreUnavailable } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import type { Erased } from "../storage/erasures.ts";
import { Heartbeats, type Member, type Terms } from "../storage/heartbeats.ts";
import { LeaseTable } from "../storage/lease-table.ts";
import { LinkTable } from "../storage/link-table.ts";
import { type Clock, type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import { AnnouncedCommits } from "./announced-commits.ts";
import type { Commits } from "./commits.ts";
import type { CoordinationStatus, Coordinator, MeasuresInUse } from "./coordinator.ts";
import type { Journal } from "./journal.ts";
import { DistributedJournal } from "./journal.ts";
import { Leases } from "./leases.ts";
import { DISTRIBUTED_POLICY } from "./policy.ts";
import { StoreClock } from "./store-clock.ts";
import type { LinkGuard } from "./supernode-guard.ts";
import { SupernodeGuard } from "./supernode-guard.ts";

const BEATS_PER_LEASE = 10;
/**
 * A server's clock may differ from the store's by this share of the settling time. Two servers' clocks then differ by
 * at most two fifths of it, and a write takes at most half, so every write that counts lands within it.
 */
const CLOCK_SHARE = 1 / 5;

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
  declare(config: Config, namespace: string): Declaration;
}

/**
 * The coordinator of a server that shares the store with others. There is no leader. At each heartbeat a server checks
 * its clock, reads the new erasures, writes its heartbeat row and rebalances the leases.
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
  readonly #leaving = new AbortController();
  #beating: Promise<void> | undefined;
  #rebalancing: Promise<void> | undefined;
  #beatAt = 0;
  #lastFailure = "it does not answer";
  #others: { members: Member[]; readAt: number } = { members: [], readAt: Number.NEGATIVE_INFINITY };

  private constructor(self: Joining) {
    this.#self = self;
    this.shardCount = self.shardCount;
    this.settlingMs = self.settlingMs;
    this.#beatMs = self.leaseMs / BEATS_PER_LEASE;
    this.#cutOffMs = self.leaseMs / 2;
    this.#storeClock = new StoreClock(self.sharing, self.settlingMs * CLOCK_SHARE, self.uptime);
    this.#heartbeats = new Heartbeats(self.store, () => this.#storeClock.now(), self.name);
    this.#leases = new Leases(new LeaseTable(self.store), self.name, self.shardCount);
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
    coordinator.#beating = coordinator.#keepBeating();
    return coordinator;
  }

  async leave(): Promise<void> {
    this.#leaving.abort();
    await this.#beating;
    await this.#rebalancing;
    // If this fails, the others notice the silence.
    await this.#heartbeats.leave().catch(() => {});
  }

  restate(config: Config, namespace: string): void {
    Object.assign(this.#self, this.#self.declare(config, namespace));
  }

  async untilErasuresAreKnown(): Promise<void> {
    const askedAt = this.#storeClock.now();
    const isBehind = ({ lookedAt }: Member): boolean => lookedAt <= askedAt;
    const mayServe = (): boolean => this.#storeClock.now() - askedAt < this.#cutOffMs;
    while (mayServe() && (await this.#readOthers()).some(isBehind)) await pause(this.#beatMs / 5);
  }

  openJournal(shard: number): Journal {
    return new DistributedJournal(this.#self.store, this.#self.name, shard);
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
    const fault =
      performance.now() - this.#beatAt > this.#cutOffMs
        ? `This server has lost touch with the store: ${this.#lastFailure}`
        : this.#storeClock.faultOf(this.#self.clock);
    if (fault) throw new StoreUnavailable(fault);
  }

  async measuresOfOthers(): Promise<MeasuresInUse> {
    const others = await this.#recentOthers();
    const workers = [this.#self, ...others].filter(({ works }) => works);
    return {
      hashes: others.flatMap(({ measures }) => measures),
      workersAgree: new Set(workers.map(({ measures }) => measures.join())).size <= 1,
    };
  }

  async actionsOfOthers(): Promise<string[]> {
    return (await this.#readOthers()).flatMap(({ actions }) => actions);
  }

  async isAlone(): Promise<boolean> {
    return (await this.#runningAmong(() => this.#readOthers())) === undefined;
  }

  async status(): Promise<CoordinationStatus> {
    const all = [this.#self, ...(await this.#recentOthers())];
    const workers = all.filter(({ works }) => works).length;
    const cluster = { servers: all.length, workers, shardsHeld: this.#leases.held.length };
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
    this.#rebalance();
    for (await pause(this.#beatMs, signal); !signal.aborted; await pause(this.#beatMs, signal)) {
      try {
        await this.#storeClock.read();
        // The others have taken this server to be dead, so servers with different terms may have started since.
        if (performance.now() - this.#beatAt > this.#self.leaseMs) await this.#enter();
        else this.#beatAt = await this.#beat();
        this.#lastFailure = "it does not answer";
        this.#rebalance();
      } catch (error) {
        this.#lastFailure = messageOf(error);
      }
    }
  }

  /** It runs apart from the heartbeats, so that a slow compare-and-set cannot delay one. If it fails, the next tries again. */
  #rebalance(): void {
    if (!this.#self.works) return;
    this.#rebalancing ??= this.#readOthers()
      .then((others) => {
        const workers = others.filter(({ works }) => works).map(({ name }) => name);
        return this.#leases.rebalance(this.#canWork() ? [...workers, this.#self.name] : workers);
      })
      .catch(() => {})
      .finally(() => {
        this.#rebalancing = undefined;
      });
  }

  async #beat(): Promise<number> {
    const { terms, measures, actions, leaseMs } = this.#self;
    const beatAt = performance.now();
    const lookedAt = this.#storeClock.now();
    // A server that cannot read the erasures writes no heartbeat, and so soon stops answering requests.
    await this.#self.erased.refresh();
    await this.#heartbeats.beat({ terms, measures, actions, leaseMs, lookedAt, works: this.#canWork() });
    return beatAt;
  }

  #canWork(): boolean {
    return this.#self.works && this.#storeClock.faultOf(this.#self.clock) === undefined;
  }

  async #recentOthers(): Promise<Member[]> {
    return performance.now() - this.#others.readAt > 2 * this.#beatMs
      ? this.#readOthers()
      : this.#others.members;
  }

  async #readOthers(): Promise<Member[]> {
    const readAt = performance.now();
    this.#others = { members: await this.#heartbeats.others(), readAt };
    return this.#others.members;
  }
}
