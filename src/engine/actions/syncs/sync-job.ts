import type { Config } from "../../../core/config/config.ts";
import { quickHash } from "../../../util/quick-hash.ts";
import { Wakeup } from "../../../util/wakeup.ts";
import { generationOf } from "../../audiences/generations.ts";
import type { Job, OnError } from "../../jobs/worker.ts";
import { readRestoring } from "../../storage/installation.ts";
import { readShardStates } from "../../storage/shard-states.ts";
import { readSyncRequests, readSyncStates } from "../../storage/sync-states.ts";
import { Sender, type SendWebhook } from "../sender.ts";
import { unreadIds } from "./intake.ts";
import { type SyncParts, SyncRunner } from "./sync-runner.ts";

/** How often it looks for the rows of syncs that have been removed from the configuration. */
const SEARCH_EVERY_MS = 30_000;
const RETRY_MS = 1000;

/** Runs the syncs. Each belongs to one shard, by its name, and the server that holds that shard runs it. */
export class SyncJob implements Job {
  readonly wakeup = new Wakeup();
  readonly restMs = 1;
  readonly idleMs: number | undefined;
  readonly #parts: SyncParts & { config: Config };
  readonly #generation: string;
  readonly #sender: Sender;
  readonly #runners = new Map<string, SyncRunner>();
  #removed: string[] = [];
  #searchedAt = Number.NEGATIVE_INFINITY;
  #failedAt = Number.NEGATIVE_INFINITY;

  constructor(parts: SyncParts & { config: Config }, send: SendWebhook) {
    this.#parts = parts;
    this.#generation = generationOf(parts.config);
    this.#sender = new Sender(send);
    this.idleMs = parts.config.syncs.length > 0 ? undefined : SEARCH_EVERY_MS;
  }

  get dueInMs(): number {
    const waitsMs = [...this.#runners.values()].map(({ dueInMs }) => dueInMs);
    return Math.max(Math.min(...waitsMs), this.#failedAt + RETRY_MS - performance.now());
  }

  async step(onError: OnError): Promise<boolean> {
    const { store, config, coordinator } = this.#parts;
    if (performance.now() - this.#searchedAt >= SEARCH_EVERY_MS) await this.#findRemoved();
    const held = coordinator.heldShards();
    const keys = [...config.syncs.map(({ key }) => key), ...this.#removed].filter((key) =>
      held.includes(quickHash(key) % coordinator.shardCount),
    );
    for (const key of this.#runners.keys()) if (!keys.includes(key)) this.#runners.delete(key);
    // Until a restore has finished, its people are missing, and their records would be taken to have gone.
    if (keys.length === 0 || (await readRestoring(store))) return false;

    const [shards, requests] = await Promise.all([
      readShardStates(store, coordinator.shardCount),
      readSyncRequests(store),
    ]);
    const isSweeping = shards.some(({ sweptFor }) => sweptFor !== this.#generation);
    const steps = await Promise.allSettled(
      keys.map((key) => this.#runnerOf(key).step(shards, requests.get(key), isSweeping)),
    );
    for (const step of steps) {
      if (step.status === "fulfilled") continue;
      this.#failedAt = performance.now();
      onError(step.reason);
    }
    return steps.some((step) => step.status === "fulfilled" && step.value) || this.dueInMs <= 0;
  }

  async finish(): Promise<void> {
    await this.#sender.stop();
    await Promise.allSettled([...this.#runners.values()].map((runner) => runner.recordAnswers()));
  }

  /** A removed sync's rows hold people's data, and no erasure could reach them. */
  async #findRemoved(): Promise<void> {
    const { store, config, coordinator } = this.#parts;
    // A sync may be missing only because it waits for an entity type.
    if (config.building.length > 0) return;
    const [states, requests] = await Promise.all([readSyncStates(store), readSyncRequests(store)]);
    const unknown = [...new Set([...states.keys(), ...requests.keys()])].filter(
      (key) => !config.syncs.some((sync) => sync.key === key),
    );
    const ofOthers = unknown.length > 0 ? await coordinator.keysOfOthers() : [];
    const shards = unknown.length > 0 ? await readShardStates(store, coordinator.shardCount) : [];
    this.#removed = unknown.filter((key) => {
      const state = states.get(key);
      const isGone =
        state && !state.destination && state.passes.length === 0 && state.request === requests.get(key);
      return !ofOthers.includes(key) && !(isGone && unreadIds(key, state, shards) === 0);
    });
    this.#searchedAt = performance.now();
  }

  #runnerOf(key: string): SyncRunner {
    const sync = this.#parts.config.syncs.find((each) => each.key === key);
    const runner =
      this.#runners.get(key) ?? new SyncRunner(this.#parts, key, sync, this.#sender, this.wakeup.ring);
    this.#runners.set(key, runner);
    return runner;
  }
}
