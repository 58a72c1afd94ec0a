import { type Mutation, StoreUnavailable } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import type { Wakeup } from "../../../util/wakeup.ts";
import type { EventWriter } from "../../ingest/event-writer.ts";
import type { LogConsumerParts } from "../../jobs/log-consumer.ts";
import { LogConsumer } from "../../jobs/log-consumer.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import type { Job } from "../../jobs/worker.ts";
import type { RollupReason, WorkEntry } from "../../storage/work-item.ts";
import type { AdvanceParts } from "./advance-rollup.ts";
import { rollUp } from "./advance-rollup.ts";
import { StaleRollup } from "./nodes.ts";
import type { RollupRequests } from "./rollup-requests.ts";

const PARALLEL_ROLLUPS = 4;
const ROLLUPS_PER_STEP = 256;
const MAX_DUE_FROM_REQUESTS = 10_000;
/** An anchor that never catches up may hold the cursor back only for this long. */
const MAX_UNSAVED_MS = 30_000;
/** Nodes that have been replaced are deleted this much later, because some reads may still be using the old head. */
const GARBAGE_GRACE_MS = 2000;
/** New events are counted in a table indexed by this many hex digits of the key. It takes 16 MB for any number of anchors. */
const SLOT_DIGITS = 6;

export type RollupJobParts = AdvanceParts & LogConsumerParts;

/** Finishes commits that were cut off, and keeps tails short. No read waits for it. */
export class RollupJob implements Job, RollupRequests {
  /** Each step saves the cursor, which takes a sync. */
  readonly restMs = 50;
  readonly #counts: { rollupSteps: number };
  readonly #parts: RollupJobParts;
  readonly #consumer: LogConsumer;
  readonly #eventWriter: EventWriter;
  /**
   * How many events each anchor has gained since it was last due. It is only a hint, since a restart clears it and anchors
   * can share a slot. If it misses a long tail, the next read of that tail requests a rollup.
   */
  readonly #newEvents = new Uint8Array(16 ** SLOT_DIGITS);
  readonly #due = new Map<string, RollupReason>();
  readonly #garbage: { since: number; rows: Mutation[] }[] = [];
  #underWay = 0;
  #savedAt = performance.now();

  constructor(
    parts: RollupJobParts,
    log: WorkLog,
    eventWriter: EventWriter,
    counts: { rollupSteps: number },
  ) {
    this.#counts = counts;
    this.#parts = parts;
    this.#consumer = new LogConsumer(parts, log, "rollups");
    this.#eventWriter = eventWriter;
  }

  async backlog(): Promise<number> {
    return this.#due.size + this.#underWay;
  }

  get wakeup(): Wakeup {
    return this.#consumer.wakeup;
  }

  request(anchorKey: string, reason: RollupReason): void {
    if (this.#due.size >= MAX_DUE_FROM_REQUESTS) return;
    this.#makeDue(anchorKey, reason);
    this.wakeup.ring();
  }

  async step(): Promise<boolean> {
    const hasMore = this.#due.size >= ROLLUPS_PER_STEP || (await this.#consumer.read(this.#take));
    const next: string[] = [];
    for (const anchorKey of this.#due.keys()) if (next.push(anchorKey) === ROLLUPS_PER_STEP) break;
    await mapAtMost(next, PARALLEL_ROLLUPS, (anchorKey) => this.#rollUp(anchorKey));
    if (this.#due.size === 0 || performance.now() - this.#savedAt > MAX_UNSAVED_MS) {
      await this.#consumer.save();
      this.#savedAt = performance.now();
    }
    await this.#collectGarbage(GARBAGE_GRACE_MS);
    return hasMore || this.#due.size > 0;
  }

  finish(): Promise<void> {
    return this.#collectGarbage(0);
  }

  readonly #take = async (entries: WorkEntry[]): Promise<void> => {
    await this.#eventWriter.write(entries.flatMap(({ linking = [] }) => linking));
    for (const { items } of entries) {
      for (const item of items) {
        if (item.type === "events") this.#count(item.key, item.weight);
        if (item.type === "rollup") this.#makeDue(item.key, item.reason);
      }
    }
  };

  #count(anchorKey: string, weight: number): void {
    const slot = slotOf(anchorKey);
    const total = (this.#newEvents[slot] ?? 0) + weight;
    if (total < this.#parts.tuning.longTailEvents) this.#newEvents[slot] = total;
    else this.#makeDue(anchorKey, "long");
  }

  #makeDue(anchorKey: string, reason: RollupReason): void {
    this.#newEvents[slotOf(anchorKey)] = 0;
    if (this.#due.get(anchorKey) !== "broken") this.#due.set(anchorKey, reason);
  }

  async #rollUp(anchorKey: string): Promise<void> {
    const { rollups, clock } = this.#parts;
    const reason = this.#due.get(anchorKey) ?? "long";
    this.#due.delete(anchorKey);
    this.#underWay++;
    try {
      if (reason === "broken") await rollups.discard(anchorKey);
      const { unfinished, garbage } = await rollUp(this.#parts, anchorKey, {
        takesShortTail: reason === "together",
      });
      this.#counts.rollupSteps++;
      if (unfinished) this.#makeDue(anchorKey, "long");
      if (garbage.length > 0) this.#garbage.push({ since: clock(), rows: garbage });
    } catch (error) {
      if (error instanceof StoreUnavailable) this.#makeDue(anchorKey, reason);
      if (!(error instanceof StaleRollup)) throw error;
      this.#makeDue(anchorKey, "broken");
    } finally {
      this.#underWay--;
    }
  }

  async #collectGarbage(graceMs: number): Promise<void> {
    const now = this.#parts.clock();
    const ripe = this.#garbage.findLastIndex(({ since }) => Math.abs(now - since) >= graceMs) + 1;
    if (ripe === 0) return;
    await this.#parts.store.write(this.#garbage.slice(0, ripe).flatMap(({ rows }) => rows));
    this.#garbage.splice(0, ripe);
  }
}

function slotOf(anchorKey: string): number {
  return Number.parseInt(anchorKey.slice(0, SLOT_DIGITS), 16);
}
