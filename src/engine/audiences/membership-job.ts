import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { LogConsumerParts } from "../jobs/log-consumer.ts";
import { LogConsumer, type ShardEntry } from "../jobs/log-consumer.ts";
import type { Job, OnError } from "../jobs/worker.ts";
import { readShardStates } from "../storage/shard-states.ts";
import { Overtaken, Shard, type ShardParts } from "./shard.ts";
import { dropSpareLinks } from "./spare-links.ts";
import { StaleFinder } from "./stale-finder.ts";

const SAVE_INTERVAL_MS = 1000;

const RETRY_MS = 1000;

type MembershipJobParts = ShardParts & LogConsumerParts & IdentityParts;

/** Keeps the member lists and the change feed up to date, for the shards that this server holds. */
export class MembershipJob implements Job {
  readonly idleMs: number | undefined;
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
  }

  async backlog(): Promise<number> {
    const { store, clock, coordinator, generations } = this.#parts;
    const now = clock();
    return (await readShardStates(store, coordinator.shardCount)).filter(
      ({ sweptFor, nextTimer = Number.POSITIVE_INFINITY }) =>
        sweptFor !== generations.current || nextTimer <= now,
    ).length;
  }

  async step(onError: OnError): Promise<boolean> {
    const { coordinator } = this.#parts;
    coordinator.checkReady();
    const held = coordinator.heldShards();
    for (const number of this.#shards.keys()) if (!held.includes(number)) this.#drop(number);
    for (const number of held) this.#shardAt(number);

    const ready = this.#numbersOf(({ backlog }) => backlog.hasRoom);
    const hasMoreEntries = ready.length > 0 && (await this.#consumer.read(this.#take, ready));
    const wasGivenWork = this.#numbersOf(({ backlog }) => !backlog.isEmpty).length > 0;
    const isSweeping = await this.#stale.advance(this.#shards);
    const more = await this.#stepAll(onError);
    // Saving the cursor takes a sync or two, so while work keeps coming it is saved only once in a while.
    if ((this.#wasIdle && !wasGivenWork) || performance.now() - this.#savedAt > SAVE_INTERVAL_MS)
      await this.#save(onError);
    this.#wasIdle = !wasGivenWork;
    return hasMoreEntries || isSweeping || more.includes(true);
  }

  /** Takes one last step, which records the results of the subscriber's last work so that it is not done again. */
  async finish(): Promise<void> {
    await this.#parts.subscriber.stop();
    await this.#stepAll(() => {});
  }

  /** A profile's keys lie in many shards, so the shards share one resolver, which reads each link once. */
  async #stepAll(onError: OnError): Promise<(boolean | undefined)[]> {
    const numbers = [...this.#shards.keys()];
    const isLoaded = await this.#onEach(numbers, (shard) => shard.load().then(() => true), onError);
    const resolver = new IdentityResolver(this.#parts, { remembers: true });
    const more = await this.#onEach(
      numbers.filter((_, index) => isLoaded[index]),
      (shard) => shard.step(resolver),
      onError,
    );
    await dropSpareLinks(this.#parts, resolver.links).catch(onError);
    return more;
  }

  async #save(onError: OnError): Promise<void> {
    const done = this.#consumer
      .unsavedShards()
      .filter((number) => this.#shards.get(number)?.backlog.hasOnlyKeys);
    if (done.length === 0) return;
    await this.#onEach(done, (shard) => shard.confirm(), onError);
    await this.#consumer.save(
      done.filter((number) => this.#shards.get(number)?.isConfirmed),
      (number) => this.#shards.get(number)?.backlog.doneThrough,
    );
    this.#savedAt = performance.now();
  }

  readonly #take = async (entries: ShardEntry[]): Promise<void> => {
    for (const entry of entries) this.#shardAt(entry.shard).take(entry);
  };

  #numbersOf(test: (shard: Shard) => boolean): number[] {
    return [...this.#shards].filter(([, shard]) => test(shard)).map(([number]) => number);
  }

  #shardAt(number: number): Shard {
    if (!this.#shards.has(number)) this.#shards.set(number, new Shard(this.#parts, number));
    return this.#shards.get(number) as Shard;
  }

  #drop(number: number): void {
    this.#shards.get(number)?.abandon();
    this.#shards.delete(number);
    this.#consumer.rewind(number);
  }

  async #onEach<Result>(
    numbers: number[],
    work: (shard: Shard) => Promise<Result>,
    onError: OnError,
  ): Promise<(Result | undefined)[]> {
    const results = numbers.map((number) => {
      if (performance.now() < (this.#restsUntil.get(number) ?? 0)) return undefined;
      return work(this.#shardAt(number)).catch((error) => {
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
