import { setTimeout } from "node:timers/promises";
import { getOne, type Mutation, type RowKey, StoreUnavailable } from "../core/store.ts";
import type { Context } from "./context.ts";
import { mapInGroups } from "./groups.ts";
import type { Hints } from "./read/profiles.ts";
import { StaleRollup } from "./rollup/nodes.ts";
import { discardRollup, rollUp } from "./rollup/roll-up.ts";
import type { Touched, WorkLog } from "./work-log.ts";

const IDLE_MS = 20;
const RETRY_MS = 1000;
const PARALLEL_ROLLUPS = 4;
const MAX_DUE_FROM_READS = 10_000;
/** Replaced nodes outlive their head by this much, for the reads that still hold it. */
const GARBAGE_GRACE_MS = 2000;
/** Anchors are counted in this many hex digits' worth of slots: 16 million bytes, however many there are. */
const SLOT_DIGITS = 6;

/** The measures that every rollup is known to hold. */
const MEASURES_ROW: RowKey = { table: "meta", partition: "installation", key: "measures" };

/** Keeps tails short. It only ever saves time: no read waits for it or depends on it. */
export class Worker implements Hints {
  readonly counts = { rollupSteps: 0 };
  readonly #context: Context;
  readonly #work: WorkLog;
  /** Events since the last look. It is a hint: what a restart or a shared slot hides, the next read reports. */
  readonly #newEvents = new Uint8Array(16 ** SLOT_DIGITS);
  readonly #due = new Set<string>();
  readonly #broken = new Set<string>();
  readonly #garbage: { since: number; rows: Mutation[] }[] = [];
  #sweep: AsyncGenerator<void> | undefined;
  #underWay = 0;
  #running: Promise<void> | undefined;
  #stopping = false;

  constructor(context: Context, work: WorkLog) {
    this.#context = context;
    this.#work = work;
    this.#sweep = this.#sweepRollups();
  }

  get backlog(): number {
    return this.#work.unread + this.#due.size + this.#underWay + (this.#sweep ? 1 : 0);
  }

  noteLongTail(anchorKey: string): void {
    if (this.#due.size < MAX_DUE_FROM_READS) this.#due.add(anchorKey);
  }

  noteBroken(anchorKey: string): void {
    this.#broken.add(anchorKey);
    this.#due.add(anchorKey);
  }

  start(onError: (error: unknown) => void): void {
    this.#running = this.#run(onError);
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await this.#running;
    // Left behind, these rows only take up room.
    await this.#collectGarbage(0).catch(() => {});
  }

  /** Does a bounded piece of what is due. */
  async step(): Promise<void> {
    await this.#work.readOn((touched) => this.#count(touched));
    if (this.#due.size === 0) await this.#advanceSweep();
    await mapInGroups([...this.#due], PARALLEL_ROLLUPS, (anchorKey) => this.#rollUp(anchorKey));
    if (this.#due.size === 0) await this.#work.dropRead();
    await this.#collectGarbage(GARBAGE_GRACE_MS);
  }

  async #run(onError: (error: unknown) => void): Promise<void> {
    while (!this.#stopping) {
      try {
        await this.step();
        if (this.#due.size === 0 && !this.#sweep && !this.#work.isFarBehind) await setTimeout(IDLE_MS);
      } catch (error) {
        onError(error);
        await setTimeout(RETRY_MS);
      }
    }
  }

  #count([anchorKey, weight]: Touched): void {
    const slot = Number.parseInt(anchorKey.slice(0, SLOT_DIGITS), 16);
    const total = (this.#newEvents[slot] ?? 0) + weight;
    const isLong = total >= this.#context.tuning.longTailEvents;
    this.#newEvents[slot] = isLong ? 0 : total;
    if (isLong) this.#due.add(anchorKey);
  }

  async #rollUp(anchorKey: string): Promise<void> {
    if (this.#stopping) return;
    const { store, config, clock, tuning } = this.#context;
    this.#due.delete(anchorKey);
    this.#underWay++;
    try {
      if (this.#broken.delete(anchorKey)) await discardRollup(store, anchorKey);
      const { unfinished, garbage } = await rollUp(
        store,
        anchorKey,
        config.definitions.measures,
        clock(),
        tuning,
      );
      this.counts.rollupSteps++;
      if (unfinished) this.#due.add(anchorKey);
      if (garbage.length > 0) this.#garbage.push({ since: clock(), rows: garbage });
    } catch (error) {
      if (error instanceof StoreUnavailable) this.#due.add(anchorKey);
      if (!(error instanceof StaleRollup)) throw error;
      this.noteBroken(anchorKey);
    } finally {
      this.#underWay--;
    }
  }

  async #advanceSweep(): Promise<void> {
    try {
      if ((await this.#sweep?.next())?.done) this.#sweep = undefined;
    } catch (error) {
      this.#sweep = this.#sweepRollups();
      throw error;
    }
  }

  /** After a change of definitions, makes every rollup due, a page at a time. */
  async *#sweepRollups(): AsyncGenerator<void> {
    const { store, config } = this.#context;
    const measures = JSON.stringify(config.definitions.measures.map(({ hash }) => hash).sort());
    if ((await getOne(store, MEASURES_ROW)) === measures) return;
    await store.write([{ ...MEASURES_ROW, value: undefined }]);
    for await (const heads of store.walk("rollups")) {
      for (const { partition } of heads) this.#due.add(partition);
      yield;
    }
    await store.write([{ ...MEASURES_ROW, value: measures }]);
  }

  async #collectGarbage(graceMs: number): Promise<void> {
    const now = this.#context.clock();
    const ripe = this.#garbage.findLastIndex(({ since }) => Math.abs(now - since) >= graceMs) + 1;
    if (ripe === 0) return;
    await this.#context.store.write(this.#garbage.slice(0, ripe).flatMap(({ rows }) => rows));
    this.#garbage.splice(0, ripe);
  }
}
