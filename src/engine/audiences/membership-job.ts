import { Patience } from "../../util/patience.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { Wakeup } from "../../util/wakeup.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { LogConsumerParts } from "../jobs/log-consumer.ts";
import { LogConsumer, type ShardEntry } from "../jobs/log-consumer.ts";
import type { Job, OnError } from "../jobs/worker.ts";
import { readShardStates } from "../storage/shard-states.ts";
import { nextTimerOf } from "../storage/timers.ts";
import { Overtaken, Shard, type ShardParts } from "./shard.ts";
import { StaleFinder } from "./stale-finder.ts";

/** Saving the cursor takes a sync or two. So it is saved once the work has paused, or else only once in a while. */
const SAVE_AFTER_PAUSE_MS = 30;
/** Steps are this far apart when a webhook may be waiting. Otherwise they take the usual rest, and each does more. */
const HURRIED_REST_MS = 1;
/** If this many work items have come during a step, the next one begins with no rest. */
const ENOUGH_ITEMS = 200;
const PAGES_PER_STEP = 8;
const RETRY_MS = 1000;

type MembershipJobParts = ShardParts & LogConsumerParts & IdentityParts;

/** Keeps the member lists and the change feed up to date, for the shards that this server holds. */
export class MembershipJob implements Job {
  readonly idleMs: number | undefined;
  readonly restMs: number | undefined;
  readonly wakeup: Wakeup;
  readonly #patience: Patience;
  readonly #parts: MembershipJobParts;
  readonly #consumer: LogConsumer;
  readonly #stale: StaleFinder;
  readonly #shards = new Map<number, Shard>();
  /** When each shard that has failed may be tried again. The other shards go on meanwhile. */
  readonly #restsUntil = new Map<number, number>();
  #savedAt = 0;
  #wasIdle = true;

  constructor(parts: MembershipJobParts) {
    const { log, generations, coordinator, subscriber } = parts;
    this.#parts = parts;
    this.#consumer = new LogConsumer(parts, log, "members", { isEager: true });
    this.#stale = new StaleFinder(parts, generations.current);
    this.idleMs = subscriber.isAwaited ? coordinator.policy.webhookPollMs : undefined;
    this.restMs = subscriber.isAwaited ? HURRIED_REST_MS : undefined;
    this.wakeup = this.#consumer.wakeup;
    this.#patience = new Patience(coordinator.policy.patienceMs);
  }

  get dueInMs(): number {
    const now = performance.now();
    const waitsMs = [...this.#shards].map(([number, shard]) =>
      Math.max(shard.dueInMs, (this.#restsUntil.get(number) ?? 0) - now),
    );
    return Math.min(...waitsMs, this.#wasIdle ? Number.POSITIVE_INFINITY : SAVE_AFTER_PAUSE_MS);
  }

  async backlog(): Promise<number> {
    const { store, clock, coordinator, generations } = this.#parts;
    const now = clock();
    return (await readShardStates(store, coordinator.shardCount)).filter(
      (state) => state.sweptFor !== generations.current || nextTimerOf(state) <= now,
    ).length;
  }

  async step(onError: OnError): Promise<boolean> {
    const { coordinator, log } = this.#parts;
    coordinator.checkReady();
    const held = coordinator.heldShards();
    for (const number of this.#shards.keys()) if (!held.includes(number)) this.#drop(number);
    for (const number of held) this.#shardAt(number);

    const { logged } = log.pacer;
    let wasGivenWork =
      this.#numbersOf((shard) => shard.doneThrough !== undefined && shard.dueInMs === 0).length > 0;
    const take = async (entries: ShardEntry[]): Promise<void> => {
      wasGivenWork = true;
      for (const entry of entries) {
        if (shouldYield()) await yieldToOthers();
        this.#shardAt(entry.shard).take(entry);
      }
    };
    // It reads as far as there is room, since any lane's next work may be at the end of the log.
    let hasMoreEntries = false;
    for (let page = 0; page < PAGES_PER_STEP && (page === 0 || hasMoreEntries); page++) {
      const ready = this.#numbersOf(({ hasRoom }) => hasRoom);
      if (ready.length === 0) break;
      hasMoreEntries = await this.#consumer.read(take, ready);
    }
    const isSweeping = await this.#stale.advance(this.#shards);
    await this.#stepAll(onError);
    if (coordinator.policy.pacesIngest)
      log.pacer.report(hasMoreEntries ? "all" : (this.#shards.get(0)?.longLanes ?? []));
    if (!wasGivenWork || performance.now() - this.#savedAt > coordinator.policy.cursorSaveMs)
      await this.#save(onError);
    this.#wasIdle = !wasGivenWork;
    return hasMoreEntries || isSweeping || log.pacer.logged - logged > ENOUGH_ITEMS || this.dueInMs <= 0;
  }

  /** Records the results of the subscriber's last work, and the cursors, so that nothing is done again. */
  async finish(): Promise<void> {
    await this.#parts.subscriber.stop();
    await this.#onEach(
      [...this.#shards.keys()],
      (shard) => shard.confirm(),
      () => {},
    );
    await this.#save(() => {}).finally(() => this.#patience.idle());
  }

  /** A profile's keys lie in many shards, so the shards share one resolver, which reads each link once. */
  async #stepAll(onError: OnError): Promise<void> {
    const numbers = [...this.#shards.keys()];
    const isLoaded = await this.#onEach(numbers, (shard) => shard.load().then(() => true), onError);
    const round = {
      resolver: new IdentityResolver(this.#parts, { remembers: true }),
      visibleThrough: this.#parts.coordinator.commits.visibleThrough(),
    };
    await this.#onEach(
      numbers.filter((_, index) => isLoaded[index]),
      (shard, number) => shard.step(round, this.#consumer.readThrough(number)),
      onError,
    );
  }

  async #save(onError: OnError): Promise<void> {
    const done = this.#consumer.unsavedShards().filter((number) => this.#shards.get(number)?.canSaveCursor);
    if (done.length === 0) return;
    await this.#onEach(done, (shard) => shard.confirm(), onError);
    await this.#consumer.save(
      done.filter((number) => this.#shards.get(number)?.isConfirmed),
      (number) => this.#shards.get(number)?.doneThrough,
    );
    this.#savedAt = performance.now();
  }

  #numbersOf(test: (shard: Shard) => boolean): number[] {
    return [...this.#shards].filter(([, shard]) => test(shard)).map(([number]) => number);
  }

  #shardAt(number: number): Shard {
    if (!this.#shards.has(number))
      this.#shards.set(number, new Shard(this.#parts, number, this.#patience, this.wakeup.ring));
    return this.#shards.get(number) as Shard;
  }

  #drop(number: number): void {
    this.#shards.get(number)?.abandon();
    this.#shards.delete(number);
    this.#consumer.rewind(number);
  }

  async #onEach<Result>(
    numbers: number[],
    work: (shard: Shard, number: number) => Promise<Result>,
    onError: OnError,
  ): Promise<(Result | undefined)[]> {
    const results = numbers.map((number) => {
      if (performance.now() < (this.#restsUntil.get(number) ?? 0)) return undefined;
      return work(this.#shardAt(number), number).catch((error) => {
        if (error instanceof Overtaken) return void this.#drop(number);
        onError(error);
        this.#restsUntil.set(number, performance.now() + RETRY_MS);
        return undefined;
      });
    });
    // If `onError` throws, the other shards must still finish, or the next step would overlap theirs.
    await Promise.allSettled(results);
    return Promise.all(results);
  }
}
