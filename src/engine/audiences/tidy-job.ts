import type { Config } from "../../core/config/config.ts";
import type { Store } from "../../core/store.ts";
import type { Wakeup } from "../../util/wakeup.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { readFeedPages, readSentPages, trimFeed } from "../storage/changes.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { EMPTY_SHARD_STATE, readStatesOf } from "../storage/shard-states.ts";
import { trimTimers } from "../storage/timers.ts";
import { Trimmer } from "../storage/trimmer.ts";

const HOUR_MS = 3_600_000;
const FEED_LIFE_MS = 7 * 24 * HOUR_MS;

interface TidyJobParts {
  store: Store;
  config: Config;
  clock: Clock;
  clockHistory: ClockHistory;
  coordinator: Coordinator;
}

/** Trims the work log. Once an hour it also deletes the timers that have fired and the changes that have expired. */
export class TidyJob implements Job {
  readonly idleMs = 1000;
  readonly restMs: number;
  readonly wakeup: Wakeup;
  readonly #parts: TidyJobParts;
  readonly #log: WorkLog;
  readonly #trimmer: Trimmer;
  readonly #tidiedAt = new Map<number, number>();

  constructor(parts: TidyJobParts, log: WorkLog) {
    this.restMs = parts.coordinator.policy.cursorSaveMs;
    this.wakeup = log.cursorMoved;
    this.#log = log;
    this.#trimmer = new Trimmer(parts.store);
    this.#parts = parts;
  }

  async step(): Promise<boolean> {
    const { store, clock, coordinator, config, clockHistory } = this.#parts;
    await this.#log.trim();
    const now = clock();
    const shard = coordinator
      .heldShards()
      .find((each) => Math.abs(now - (this.#tidiedAt.get(each) ?? 0)) > HOUR_MS);
    if (shard === undefined) return false;
    coordinator.checkReady();
    const [state = EMPTY_SHARD_STATE] = await readStatesOf(store, [shard]);
    await trimTimers(this.#trimmer, shard, state, now - HOUR_MS);

    const sent = config.kafka?.publish?.changes
      ? ((await readSentPages(store, [shard]))[0] ?? 0)
      : state.feedPages;
    const firstKept = await this.#firstPageSince(shard, clockHistory.confirmedNow() - FEED_LIFE_MS, sent);
    if (firstKept > 0) await trimFeed(this.#trimmer, shard, firstKept);
    this.#tidiedAt.set(shard, now);
    return true;
  }

  async #firstPageSince(shard: number, time: number, pages: number): Promise<number> {
    let [low, high] = [0, pages];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const [page] = await readFeedPages(this.#parts.store, shard, middle, middle + 1);
      if (page && Date.parse(page.changes[0]?.time ?? "") >= time) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
