import type { Context } from "../context.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { sequenceIdAt } from "../storage/sequence-ids.ts";
import { Trimmer } from "../storage/trimmer.ts";
import { sentPages } from "./change-sink.ts";
import { feedOf, feedPages, feedRow } from "./feed.ts";
import { readShardStates } from "./journal.ts";
import { timersOf } from "./timers.ts";

const HOUR_MS = 3_600_000;
const FEED_LIFE_MS = 7 * 24 * HOUR_MS;

/** Drops finished work and, once an hour, the timers that have rung and the changes that have expired. */
export class TidyJob implements Job {
  readonly idleMs = 1000;
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #trimmer: Trimmer;
  readonly #tidiedAt = new Map<number, number>();

  constructor(context: Context, log: WorkLog) {
    this.#log = log;
    this.#trimmer = new Trimmer(context.store);
    this.#context = context;
  }

  async step(): Promise<boolean> {
    const { store, clock, coordinator, config, clockHistory } = this.#context;
    await this.#log.trim();
    const now = clock();
    const shard = coordinator
      .heldShards()
      .find((each) => Math.abs(now - (this.#tidiedAt.get(each) ?? 0)) > HOUR_MS);
    if (shard === undefined) return false;
    coordinator.checkReady();
    const { timersAfter = "", feedPages: pages = 0 } = (await readShardStates(this.#context))[shard] ?? {};
    const [before = ""] = [timersAfter, sequenceIdAt(now - HOUR_MS)].sort();
    await this.#trimmer.trim(timersOf(shard), before);

    const sent = config.kafka?.publish?.changes ? ((await sentPages(store)).get(shard) ?? 0) : pages;
    const firstKept = await this.#firstPageSince(shard, clockHistory.confirmedNow() - FEED_LIFE_MS, sent);
    if (firstKept > 0) await this.#trimmer.trim(feedOf(shard), feedRow(shard, firstKept).key);
    this.#tidiedAt.set(shard, now);
    return true;
  }

  async #firstPageSince(shard: number, time: number, pages: number): Promise<number> {
    let [low, high] = [0, pages];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const [page] = await feedPages(this.#context.store, shard, middle, middle + 1);
      if (page && Date.parse(page.changes[0]?.time ?? "") >= time) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
