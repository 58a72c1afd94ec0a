import { messageOf, UserError } from "../../core/errors.ts";
import { type Sharing, type Store, StoreUnavailable } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import { type Clock, type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import type { Coordinator, MeasuresInUse } from "./coordinator.ts";
import { Heartbeats, type Member, type Terms } from "./heartbeats.ts";
import { Leases } from "./leases.ts";
import { StoreClock } from "./store-clock.ts";

const BEATS_PER_LEASE = 10;
/** Two clocks then differ by two fifths of the settling time at most, and a write takes at most half. */
const CLOCK_SHARE = 1 / 5;

export interface Standing {
  terms: Terms;
  measures: string[];
  actions: string[];
}

export interface Joining extends Standing {
  store: Store;
  sharing: Sharing;
  clock: Clock;
  uptime?: Clock | undefined;
  name: string;
  shardCount: number;
  settlingMs: number;
  leaseMs: number;
  works: boolean;
  /** Reads the latest erasures. A server that cannot do so stops serving. */
  look(): Promise<void>;
}

/** This server among others, with no leader. At each heartbeat it checks its clock, signs the roster and rebalances the leases. */
export class Cluster implements Coordinator {
  readonly shardCount: number;
  readonly settlingMs: number;
  readonly #self: Joining;
  readonly #beatMs: number;
  /** Well before the others give it up, a server that cannot reach the store stops trying to serve. */
  readonly #cutOffMs: number;
  readonly #storeClock: StoreClock;
  readonly #roster: Heartbeats;
  readonly #leases: Leases;
  readonly #leaving = new AbortController();
  #beating: Promise<void> | undefined;
  #rebalancing: Promise<void> | undefined;
  #signedAt = 0;
  #lastFailure = "it does not answer";
  #others: { members: Member[]; readAt: number } = { members: [], readAt: Number.NEGATIVE_INFINITY };

  private constructor(self: Joining) {
    this.#self = self;
    this.shardCount = self.shardCount;
    this.settlingMs = self.settlingMs;
    this.#beatMs = self.leaseMs / BEATS_PER_LEASE;
    this.#cutOffMs = self.leaseMs / 2;
    this.#storeClock = new StoreClock(self.sharing, self.settlingMs * CLOCK_SHARE, self.uptime);
    this.#roster = new Heartbeats(self.store, this.#storeClock, self.name);
    this.#leases = new Leases(self.store, self.name, self.shardCount);
  }

  /** Refuses if a running server has other terms. */
  static async join(self: Joining): Promise<Cluster> {
    const cluster = new Cluster(self);
    // The first answer of a new connection is slow, and so says little about the time.
    await cluster.#storeClock.read();
    await cluster.#storeClock.read();
    await cluster.#enter();
    cluster.#beating = cluster.#keepBeating();
    return cluster;
  }

  async leave(): Promise<void> {
    this.#leaving.abort();
    await this.#beating;
    await this.#rebalancing;
    // If this fails, the others notice the silence.
    await this.#roster.leave().catch(() => {});
  }

  restate(standing: Standing): void {
    Object.assign(this.#self, standing);
  }

  async untilErasuresAreKnown(): Promise<void> {
    const askedAt = this.#storeClock.now();
    const isBehind = ({ lookedAt }: Member): boolean => lookedAt <= askedAt;
    const mayServe = (): boolean => this.#storeClock.now() - askedAt < this.#cutOffMs;
    while (mayServe() && (await this.#readOthers()).some(isBehind)) await pause(this.#beatMs / 5);
  }

  heldShards(): number[] {
    return this.#leases.held;
  }

  settledBefore(): SequenceId {
    this.checkReady();
    return sequenceIdAt(this.#self.clock() - this.settlingMs);
  }

  checkReady(): void {
    const fault =
      performance.now() - this.#signedAt > this.#cutOffMs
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

  /** For the status. `servers` and `workers` count this one too. */
  async describe(): Promise<Record<"servers" | "workers" | "shardsHeld", number>> {
    const all = [this.#self, ...(await this.#recentOthers())];
    const workers = all.filter(({ works }) => works).length;
    return { servers: all.length, workers, shardsHeld: this.#leases.held.length };
  }

  /** Signs before it looks, so that of two servers that come at once, at least one sees the other. */
  async #enter(): Promise<void> {
    const running = await this.#runningAmong(() => this.#strangers());
    if (running) throw this.#refusal(running);
    const signedAt = await this.#sign();
    const [stranger] = await this.#strangers();
    if (stranger) {
      await this.#roster.leave();
      throw this.#refusal(stranger);
    }
    this.#signedAt = signedAt;
  }

  /** Any of them may have just been killed. Only a new beat shows that one runs, so it waits for that or their end. */
  async #runningAmong(members: () => Promise<Member[]>): Promise<Member | undefined> {
    const first = await members();
    for (let left = first; left.length > 0; left = await members()) {
      const running = left.find(({ heardAt }) => !first.some((member) => member.heardAt === heardAt));
      if (running) return running;
      await pause(this.#beatMs / 2);
    }
    return undefined;
  }

  async #strangers(): Promise<Member[]> {
    return (await this.#readOthers()).filter((member) => this.#differences(member).length > 0);
  }

  #differences({ terms }: Member): string[] {
    return Object.keys(this.#self.terms).filter((name) => terms[name] !== this.#self.terms[name]);
  }

  #refusal(stranger: Member): UserError {
    return new UserError(
      `This server cannot join those that run on this store, because they differ in ${this.#differences(stranger).join(" and ")}. ` +
        "Give it the same, or stop them all to change that.",
    );
  }

  async #keepBeating(): Promise<void> {
    const { signal } = this.#leaving;
    this.#rebalance();
    for (await pause(this.#beatMs, signal); !signal.aborted; await pause(this.#beatMs, signal)) {
      try {
        await this.#storeClock.read();
        // Given up for dead, it may have been replaced by servers with other terms.
        if (performance.now() - this.#signedAt > this.#self.leaseMs) await this.#enter();
        else this.#signedAt = await this.#sign();
        this.#lastFailure = "it does not answer";
        this.#rebalance();
      } catch (error) {
        this.#lastFailure = messageOf(error);
      }
    }
  }

  /** Beside the beats, which a slow compare-and-set must not hold up. The next beat tries again. */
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

  async #sign(): Promise<number> {
    const { terms, measures, actions, leaseMs } = this.#self;
    const signedAt = performance.now();
    const lookedAt = this.#storeClock.now();
    await this.#self.look();
    await this.#roster.sign({ terms, measures, actions, leaseMs, lookedAt, works: this.#canWork() });
    return signedAt;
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
    this.#others = { members: await this.#roster.others(), readAt };
    return this.#others.members;
  }
}
