import { getOne, type Row, type RowKey, scanOne } from "../../core/store.ts";
import { announcedRow } from "../audiences/published.ts";
import type { Context } from "../context.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { ERASURES, type Erasure } from "../storage/erasures.ts";
import { type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import type { Eraser } from "./eraser.ts";
import { Scrubber } from "./scrubber.ts";

/** The stamp of the last erasure that is wholly done. */
export const PURGED_ROW: RowKey = { table: "meta", partition: "installation", key: "purged" };

const ERASURES_PER_STEP = 100;
/** For the work that was under way at the first purge. */
const MIN_DELAY_MS = 1000;

/** Purges again once everything has landed, and then has the store free the bytes. The first shard's holder does it. */
export class ErasureJob implements Job {
  readonly idleMs = 250;
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #eraser: Eraser;
  readonly #scrubber: Scrubber | undefined;
  /** Those that this job has purged, and that wait for their shards. */
  readonly #purged = new Set<SequenceId>();
  /** The last erasure that needs nothing more than a scrub, while any waits for one. */
  #unscrubbedThrough: SequenceId | undefined;

  constructor(context: Context, log: WorkLog, eraser: Eraser) {
    const { store } = context;
    this.#context = context;
    this.#log = log;
    this.#eraser = eraser;
    this.#scrubber = store.scrub && new Scrubber(store.scrub.bind(store));
  }

  async backlog(): Promise<number> {
    return (await this.#erasuresAfter(await getOne(this.#context.store, PURGED_ROW))).length;
  }

  async step(): Promise<boolean> {
    const { store, coordinator, erased } = this.#context;
    if (erased.isEmpty || !coordinator.heldShards().includes(0)) return false;
    coordinator.checkReady();
    const scrubber = this.#scrubber;
    if (scrubber?.isRunning) return this.#scrub(scrubber);

    const rows = await this.#erasuresAfter(this.#unscrubbedThrough ?? (await getOne(store, PURGED_ROW)));
    const firstWaiting = rows.findIndex((row) => !this.#isDue(row));
    const due = firstWaiting < 0 ? rows : rows.slice(0, firstWaiting);
    const hasAdvanced = due.length > 0 && (await this.#purgeAgain(due));
    const areMoreComing = rows.length === ERASURES_PER_STEP || rows.length > (hasAdvanced ? due.length : 0);
    if (this.#unscrubbedThrough !== undefined && scrubber?.isDue(areMoreComing)) return this.#scrub(scrubber);
    return hasAdvanced;
  }

  #isDue({ key, value }: Row): boolean {
    const { store, coordinator, clock } = this.#context;
    if (store.sharing)
      return key < sequenceIdAt(clock() - Math.max(2 * coordinator.settlingMs, MIN_DELAY_MS));
    // A single server's stamps stay ahead of a clock that has gone back, so they say nothing of an erasure's age.
    return Math.abs(clock() - (JSON.parse(value) as Erasure).at) > MIN_DELAY_MS;
  }

  /** Resolves to false if a shard has yet to announce one of the erasures. */
  async #purgeAgain(rows: Row[]): Promise<boolean> {
    const { store, erased } = this.#context;
    const erasures = rows
      .map(({ key, value }) => ({ sequenceId: key, ...(JSON.parse(value) as Erasure) }))
      .filter(({ isPurged }) => !isPurged);
    for (const erasure of erasures.filter(({ sequenceId }) => !this.#purged.has(sequenceId))) {
      erased.add(erasure);
      await this.#log.post(await this.#eraser.purge(erasure, { isLast: true }));
      this.#purged.add(erasure.sequenceId);
    }
    const keys = erasures.flatMap(({ own, shared }) => [...own, ...shared]);
    const announced = await store.get(keys.map(announcedRow));
    if (keys.some((key, index) => Number(announced[index] ?? 0) < (erased.toAnnounce(key) ?? 0)))
      return false;

    const last = (rows.at(-1) as Row).key;
    const needsScrub = erasures.length > 0 || this.#unscrubbedThrough !== undefined;
    if (this.#scrubber && needsScrub) this.#unscrubbedThrough = last;
    else await store.write([{ ...PURGED_ROW, value: last }]);
    this.#purged.clear();
    return true;
  }

  async #scrub(scrubber: Scrubber): Promise<boolean> {
    if (await scrubber.advance()) {
      await this.#context.store.write([{ ...PURGED_ROW, value: this.#unscrubbedThrough }]);
      this.#unscrubbedThrough = undefined;
    }
    return true;
  }

  #erasuresAfter(after: SequenceId | undefined): Promise<Row[]> {
    return scanOne(this.#context.store, { ...ERASURES, after, limit: ERASURES_PER_STEP });
  }
}
