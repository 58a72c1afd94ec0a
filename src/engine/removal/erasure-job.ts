import type { Store } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { awaitingErasure } from "../audiences/erasures.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import type { Erased, StoredErasure } from "../storage/erasures.ts";
import { readErasures, readPurgedThrough, recordPurgedThrough } from "../storage/erasures.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { Eraser } from "./eraser.ts";
import { Scrubber } from "./scrubber.ts";

const ERASURES_PER_STEP = 100;
/** The second purge waits at least this long, for the work that was under way during the first. */
const MIN_DELAY_MS = 1000;

interface ErasureJobParts {
  store: Store;
  coordinator: Coordinator;
  erased: Erased;
}

/**
 * Purges each erasure a second time once every write has landed, and then has the store free the bytes. Only the
 * server that holds the first shard does so.
 */
export class ErasureJob implements Job {
  readonly idleMs = 250;
  readonly #parts: ErasureJobParts;
  readonly #log: WorkLog;
  readonly #eraser: Eraser;
  readonly #scrubber: Scrubber | undefined;
  /** The erasures that this job has purged, and that their shards have yet to announce. */
  readonly #purged = new Set<SequenceId>();
  /** While erasures wait only for a scrub, the last of them. */
  #unscrubbedThrough: SequenceId | undefined;

  constructor(parts: ErasureJobParts, log: WorkLog, eraser: Eraser) {
    const { store } = parts;
    this.#parts = parts;
    this.#log = log;
    this.#eraser = eraser;
    this.#scrubber = store.scrub && new Scrubber(store.scrub.bind(store));
  }

  async backlog(): Promise<number> {
    return (await this.#erasuresAfter(await readPurgedThrough(this.#parts.store))).length;
  }

  async step(): Promise<boolean> {
    const { store, coordinator, erased } = this.#parts;
    if (erased.isEmpty || !coordinator.heldShards().includes(0)) return false;
    coordinator.checkReady();
    const scrubber = this.#scrubber;
    if (scrubber?.isRunning) return this.#scrub(scrubber);

    const rows = await this.#erasuresAfter(this.#unscrubbedThrough ?? (await readPurgedThrough(store)));
    const firstWaiting = rows.findIndex((row) => !this.#isDue(row));
    const due = firstWaiting < 0 ? rows : rows.slice(0, firstWaiting);
    const hasAdvanced = due.length > 0 && (await this.#purgeAgain(due));
    const areMoreComing = rows.length === ERASURES_PER_STEP || rows.length > (hasAdvanced ? due.length : 0);
    if (this.#unscrubbedThrough !== undefined && scrubber?.isDue(areMoreComing)) return this.#scrub(scrubber);
    return hasAdvanced;
  }

  #isDue({ sequenceId, erasure }: StoredErasure): boolean {
    return this.#parts.coordinator.hasSettled({ sequenceId, writtenAt: erasure.at }, MIN_DELAY_MS);
  }

  /** Resolves to false if a shard has yet to announce one of the erasures. */
  async #purgeAgain(rows: StoredErasure[]): Promise<boolean> {
    const { store, erased } = this.#parts;
    const erasures = rows
      .map(({ sequenceId, erasure }) => ({ sequenceId, ...erasure }))
      .filter(({ isPurged }) => !isPurged);
    for (const erasure of erasures.filter(({ sequenceId }) => !this.#purged.has(sequenceId))) {
      erased.add(erasure);
      await this.#log.post(await this.#eraser.purge(erasure, { isLast: true }));
      this.#purged.add(erasure.sequenceId);
    }
    const keys = erasures.flatMap(({ own, shared }) => [...own, ...shared]);
    if ((await awaitingErasure(store, erased, keys)).length > 0) return false;

    const last = (rows.at(-1) as StoredErasure).sequenceId;
    const needsScrub = erasures.length > 0 || this.#unscrubbedThrough !== undefined;
    if (this.#scrubber && needsScrub) this.#unscrubbedThrough = last;
    else await recordPurgedThrough(store, last);
    this.#purged.clear();
    return true;
  }

  async #scrub(scrubber: Scrubber): Promise<boolean> {
    if (await scrubber.advance()) {
      assert(this.#unscrubbedThrough !== undefined, "a scrub runs only while an erasure waits for it");
      await recordPurgedThrough(this.#parts.store, this.#unscrubbedThrough);
      this.#unscrubbedThrough = undefined;
    }
    return true;
  }

  #erasuresAfter(after: SequenceId | undefined): Promise<StoredErasure[]> {
    return readErasures(this.#parts.store, after, ERASURES_PER_STEP);
  }
}
