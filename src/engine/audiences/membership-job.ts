import { IdentityResolver } from "../identity/identity-resolver.ts";
import { LogConsumer, type ShardEntry } from "../jobs/log-consumer.ts";
import type { Job, OnError } from "../jobs/worker.ts";
import { readShardStates } from "./journal.ts";
import { Overtaken, Shard, type ShardParts } from "./shard.ts";
import { dropSpareLinks } from "./spare-links.ts";
import { StaleFinder } from "./stale-finder.ts";

const SAVE_INTERVAL_MS = 1000;
const WEBHOOK_POLL_MS = 50;
const RETRY_MS = 1000;

/** Keeps member lists, the feed and the outbox true, for the shards that this server holds. */
export class MembershipJob implements Job {
  readonly idleMs: number | undefined;
  readonly #parts: ShardParts;
  readonly #follower: LogConsumer;
  readonly #stale: StaleFinder;
  readonly #shards = new Map<number, Shard>();
  /** A shard that fails rests by itself, while the others go on. */
  readonly #restsUntil = new Map<number, number>();
  #savedAt = 0;
  #wasIdle = true;

  constructor(parts: ShardParts) {
    const { context, log, generations } = parts;
    this.#parts = parts;
    this.#follower = new LogConsumer(context, log, "members", { isEager: true });
    this.#stale = new StaleFinder(context, generations.current);
    const isAwaited = context.store.sharing && context.config.actions.some(({ webhook }) => webhook);
    this.idleMs = isAwaited ? WEBHOOK_POLL_MS : undefined;
  }

  async backlog(): Promise<number> {
    const { context, generations } = this.#parts;
    const now = context.clock();
    return (await readShardStates(context)).filter(
      ({ sweptFor, nextTimer = Number.POSITIVE_INFINITY }) =>
        sweptFor !== generations.current || nextTimer <= now,
    ).length;
  }

  async step(onError: OnError): Promise<boolean> {
    const { coordinator } = this.#parts.context;
    coordinator.checkReady();
    const held = coordinator.heldShards();
    for (const number of this.#shards.keys()) if (!held.includes(number)) this.#drop(number);
    for (const number of held) this.#shardAt(number);

    const ready = this.#numbersOf(({ inbox }) => inbox.hasRoom);
    const hasMoreEntries = ready.length > 0 && (await this.#follower.read(this.#take, ready));
    const wasGivenWork = this.#numbersOf(({ inbox }) => !inbox.isEmpty).length > 0;
    const isSweeping = await this.#stale.advance(this.#shards);
    const more = await this.#stepAll(onError);
    // Saving takes a sync or two, so while work keeps coming it is done only now and then.
    if ((this.#wasIdle && !wasGivenWork) || performance.now() - this.#savedAt > SAVE_INTERVAL_MS)
      await this.#save(onError);
    this.#wasIdle = !wasGivenWork;
    return hasMoreEntries || isSweeping || more.includes(true);
  }

  /** Records how the last deliveries went, so that they are not sent again. */
  async finish(): Promise<void> {
    await this.#parts.courier.stop();
    await this.#stepAll(() => {});
  }

  /** A profile's keys lie in many shards, which share one reading of its links. */
  async #stepAll(onError: OnError): Promise<(boolean | undefined)[]> {
    const numbers = [...this.#shards.keys()];
    const isLoaded = await this.#onEach(numbers, (shard) => shard.load().then(() => true), onError);
    const people = new IdentityResolver(this.#parts.context, { remembers: true });
    const more = await this.#onEach(
      numbers.filter((_, index) => isLoaded[index]),
      (shard) => shard.step(people),
      onError,
    );
    await dropSpareLinks(this.#parts.context, people.links).catch(onError);
    return more;
  }

  async #save(onError: OnError): Promise<void> {
    const done = this.#follower
      .unsavedShards()
      .filter((number) => this.#shards.get(number)?.inbox.hasOnlyKeys);
    if (done.length === 0) return;
    await this.#onEach(done, (shard) => shard.confirm(), onError);
    await this.#follower.save(
      done.filter((number) => this.#shards.get(number)?.isConfirmed),
      (number) => this.#shards.get(number)?.inbox.visitedThrough,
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
    this.#follower.rewind(number);
  }

  #onEach<Result>(
    numbers: number[],
    work: (shard: Shard) => Promise<Result>,
    onError: OnError,
  ): Promise<(Result | undefined)[]> {
    return Promise.all(
      numbers.map((number) => {
        if (performance.now() < (this.#restsUntil.get(number) ?? 0)) return undefined;
        return work(this.#shardAt(number)).catch((error) => {
          if (error instanceof Overtaken) return void this.#drop(number);
          onError(error);
          this.#restsUntil.set(number, performance.now() + RETRY_MS);
          return undefined;
        });
      }),
    );
  }
}
