import type { PartitionRow } from "../../core/store.ts";
import { shardOf } from "../fleet.ts";
import { Follower, type ShardEntry } from "../work/follower.ts";
import type { Job } from "../work/worker.ts";
import { readLedgers } from "./journal.ts";
import { decodePublished } from "./published.ts";
import { Overtaken, Shard, type ShardParts } from "./shard.ts";

const SAVE_INTERVAL_MS = 1000;
const WEBHOOK_POLL_MS = 50;
/** The sweep waits while a shard has this many keys yet to look at. */
const MAX_STALE = 1000;

interface Sweep {
  shards: Set<Shard>;
  pages: AsyncIterator<PartitionRow[]>;
}

/** Keeps member lists, the feed and the outbox true, for the shards that this server holds. */
export class MembersJob implements Job {
  readonly idleMs: number | undefined;
  readonly #parts: ShardParts;
  readonly #follower: Follower;
  readonly #shards = new Map<number, Shard>();
  #sweep: Sweep | undefined;
  #savedAt = 0;
  #wasIdle = true;

  constructor(parts: ShardParts) {
    const { context, log } = parts;
    this.#parts = parts;
    this.#follower = new Follower(context, log, "members", { isEager: true });
    const isAwaited = context.store.sharing && context.config.actions.some(({ webhook }) => webhook);
    this.idleMs = isAwaited ? WEBHOOK_POLL_MS : undefined;
  }

  async backlog(): Promise<number> {
    const { context, generations } = this.#parts;
    const now = context.clock();
    return (await readLedgers(context)).filter(
      ({ sweptFor, nextTimer = Number.POSITIVE_INFINITY }) =>
        sweptFor !== generations.current || nextTimer <= now,
    ).length;
  }

  async step(): Promise<boolean> {
    const { fleet } = this.#parts.context;
    fleet.checkReady();
    const held = fleet.heldShards();
    for (const number of this.#shards.keys()) if (!held.includes(number)) this.#drop(number);
    for (const number of held) this.#shardAt(number);

    const hasMoreEntries = this.#isDrained() && (await this.#follower.read(this.#take));
    const wasGivenWork = !this.#isDrained();
    const isSweeping = await this.#advanceSweep();
    const more = await this.#onEach((shard) => shard.step());
    // Saving takes a sync or two, so while work keeps coming it is done only now and then.
    const isTimeToSave =
      (this.#wasIdle && !wasGivenWork) || performance.now() - this.#savedAt > SAVE_INTERVAL_MS;
    this.#wasIdle = !wasGivenWork;
    if (isTimeToSave && this.#isDrained() && this.#follower.hasUnsavedWork) {
      await this.#onEach((shard) => shard.confirm());
      await this.#follower.save();
      this.#savedAt = performance.now();
    }
    return hasMoreEntries || isSweeping || more.includes(true);
  }

  /** Records how the last deliveries went, so that they are not sent again. */
  async finish(): Promise<void> {
    await this.#parts.courier.stop();
    if (this.#shards.size > 0) await this.#onEach((shard) => shard.step());
  }

  readonly #take = async (entries: ShardEntry[]): Promise<void> => {
    for (const entry of entries) this.#shardAt(entry.shard).take(entry);
  };

  #isDrained(): boolean {
    return [...this.#shards.values()].every(({ isDrained }) => isDrained);
  }

  #shardAt(number: number): Shard {
    if (!this.#shards.has(number)) this.#shards.set(number, new Shard(this.#parts, number));
    return this.#shards.get(number) as Shard;
  }

  #drop(number: number): void {
    this.#sweep?.shards.delete(this.#shardAt(number));
    this.#shards.get(number)?.abandon();
    this.#shards.delete(number);
    this.#follower.rewind(number);
  }

  async #onEach<Result>(work: (shard: Shard) => Promise<Result>): Promise<(Result | undefined)[]> {
    const outcomes = await Promise.allSettled(
      [...this.#shards].map(([number, shard]) =>
        work(shard).catch((error) => {
          if (!(error instanceof Overtaken)) throw error;
          this.#drop(number);
          return undefined;
        }),
      ),
    );
    return outcomes.map((outcome) => {
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value;
    });
  }

  /** After a change of definitions, finds the profiles that have not been judged by the new ones. */
  async #advanceSweep(): Promise<boolean> {
    const { context, generations } = this.#parts;
    const waiting = [...this.#shards.values()].filter(({ needsSweep }) => needsSweep);
    if (waiting.length === 0) this.#sweep = undefined;
    if (waiting.length === 0 || waiting.some(({ stale }) => stale.length > MAX_STALE)) return false;

    const sweep = this.#sweep ?? {
      shards: new Set(waiting),
      pages: context.store.walk("published")[Symbol.asyncIterator](),
    };
    // A walk that has failed would pass for one that has ended.
    this.#sweep = undefined;
    const page = await sweep.pages.next();
    if (page.done) {
      for (const shard of sweep.shards) shard.isSwept = true;
      return true;
    }
    this.#sweep = sweep;
    for (const { partition: key, value } of page.value) {
      const shard = this.#shards.get(shardOf(context.fleet, key));
      if (!shard || !sweep.shards.has(shard)) continue;
      const { of, standing } = decodePublished(key, value);
      if (standing ? standing.generation !== generations.current : of === "") shard.stale.push(key);
    }
    return true;
  }
}
