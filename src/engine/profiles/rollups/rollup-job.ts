import { type Mutation, StoreUnavailable } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import type { Context } from "../../context.ts";
import type { EventWriter } from "../../ingest/event-writer.ts";
import { LogConsumer } from "../../jobs/log-consumer.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import type { Job } from "../../jobs/worker.ts";
import { Mark, type Marks } from "../../storage/marks.ts";
import type { WorkEntry, WorkItem } from "../../storage/work-item.ts";
import { workRequest } from "../../storage/work-item.ts";
import { discardRollup, rollUp } from "./advance-rollup.ts";
import { StaleRollup } from "./nodes.ts";
import type { RollupRequests } from "./rollup-requests.ts";

const PARALLEL_ROLLUPS = 4;
const ROLLUPS_PER_STEP = 256;
const MAX_DUE_FROM_NUDGES = 10_000;
/** An anchor that never catches up may hold the cursor back only for this long. */
const MAX_UNSAVED_MS = 30_000;
/** Replaced nodes outlive their head by this much, for the reads that still hold it. */
const GARBAGE_GRACE_MS = 2000;
/** Anchors are counted in this many hex digits' worth of slots: 16 million bytes, however many there are. */
const SLOT_DIGITS = 6;

/** Finishes commits that were cut off, and keeps tails short. No read waits for it. */
export class RollupJob implements Job, RollupRequests {
  readonly #counts: { rollupSteps: number };
  readonly #context: Context;
  readonly #follower: LogConsumer;
  readonly #eventWriter: EventWriter;
  /** Events since the last look. It is a hint: what a restart or a shared slot hides, the next read reports. */
  readonly #newEvents = new Uint8Array(16 ** SLOT_DIGITS);
  readonly #due = new Set<string>();
  readonly #broken = new Set<string>();
  readonly #garbage: { since: number; rows: Mutation[] }[] = [];
  #underWay = 0;
  #savedAt = performance.now();

  constructor(context: Context, log: WorkLog, eventWriter: EventWriter, counts: { rollupSteps: number }) {
    this.#counts = counts;
    this.#context = context;
    this.#follower = new LogConsumer(context, log, "rollups");
    this.#eventWriter = eventWriter;
  }

  async backlog(): Promise<number> {
    return this.#due.size + this.#underWay;
  }

  request(anchorKey: string, why: Marks): void {
    if (this.#due.size < MAX_DUE_FROM_NUDGES) this.#count(workRequest(anchorKey, why));
  }

  async step(): Promise<boolean> {
    const hasMore = this.#due.size >= ROLLUPS_PER_STEP || (await this.#follower.read(this.#take));
    const next: string[] = [];
    for (const anchorKey of this.#due) if (next.push(anchorKey) === ROLLUPS_PER_STEP) break;
    await mapAtMost(next, PARALLEL_ROLLUPS, (anchorKey) => this.#rollUp(anchorKey));
    if (this.#due.size === 0 || performance.now() - this.#savedAt > MAX_UNSAVED_MS) {
      await this.#follower.save();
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
    for (const { items } of entries) for (const anchor of items) this.#count(anchor);
  };

  #count({ key: anchorKey, weight, marks }: WorkItem): void {
    const { longTailEvents } = this.#context.tuning;
    const slot = Number.parseInt(anchorKey.slice(0, SLOT_DIGITS), 16);
    const total = marks & (Mark.LONG | Mark.BROKEN) ? longTailEvents : (this.#newEvents[slot] ?? 0) + weight;
    this.#newEvents[slot] = total < longTailEvents ? total : 0;
    if (total >= longTailEvents) this.#due.add(anchorKey);
    if (marks & Mark.BROKEN) this.#broken.add(anchorKey);
  }

  async #rollUp(anchorKey: string): Promise<void> {
    const { store, clock } = this.#context;
    this.#due.delete(anchorKey);
    this.#underWay++;
    try {
      if (this.#broken.delete(anchorKey)) await discardRollup(store, anchorKey);
      const { unfinished, garbage } = await rollUp(this.#context, anchorKey);
      this.#counts.rollupSteps++;
      if (unfinished) this.#due.add(anchorKey);
      if (garbage.length > 0) this.#garbage.push({ since: clock(), rows: garbage });
    } catch (error) {
      if (error instanceof StoreUnavailable) this.#due.add(anchorKey);
      if (!(error instanceof StaleRollup)) throw error;
      this.#count(workRequest(anchorKey, Mark.BROKEN));
    } finally {
      this.#underWay--;
    }
  }

  async #collectGarbage(graceMs: number): Promise<void> {
    const now = this.#context.clock();
    const ripe = this.#garbage.findLastIndex(({ since }) => Math.abs(now - since) >= graceMs) + 1;
    if (ripe === 0) return;
    await this.#context.store.write(this.#garbage.slice(0, ripe).flatMap(({ rows }) => rows));
    this.#garbage.splice(0, ripe);
  }
}
