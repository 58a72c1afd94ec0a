import type { Config } from "../../../core/config/config.ts";
import { allMeasures } from "../../../core/entities/entity.ts";
import type { Coordinator } from "../../coordination/coordinator.ts";
import type { Job } from "../../jobs/worker.ts";
import type { RollupTable } from "../../storage/rollup-table.ts";
import type { RollupRequests } from "./rollup-requests.ts";

/** The sweep waits while this many of its requests have not been taken up. */
const MAX_AHEAD = 1000;
const WALKING_IDLE_MS = 100;

export interface SweepParts {
  rollups: RollupTable;
  config: Config;
  coordinator: Coordinator;
}

type CountedRequests = RollupRequests & { backlog(): Promise<number> };

/**
 * After a change of definitions, this requests every rollup, a page at a time, so that each gains the new measures.
 * The server that holds the first shard does it.
 */
export class Sweep implements Job {
  readonly #parts: SweepParts;
  readonly #requests: CountedRequests;
  #walk: AsyncGenerator<void> | undefined;
  /** Set once the sweep is done, if the measures in use cannot change during this job's life. */
  #isDoneForGood = false;

  constructor(parts: SweepParts, requests: CountedRequests) {
    this.#parts = parts;
    this.#requests = requests;
  }

  get idleMs(): number | undefined {
    return this.#walk && WALKING_IDLE_MS;
  }

  async backlog(): Promise<number> {
    return (await this.#dueMeasures()) === undefined ? 0 : 1;
  }

  async step(): Promise<boolean> {
    if (!this.#parts.coordinator.heldShards().includes(0)) {
      this.#walk = undefined;
      return false;
    }
    if ((await this.#requests.backlog()) >= MAX_AHEAD) return false;
    if (!this.#walk) {
      const measures = await this.#dueMeasures();
      if (measures === undefined) return false;
      this.#walk = this.#requestAll(measures);
    }
    // A generator that has thrown reports that it is done, so a walk that fails is begun again.
    if ((await this.#walk.next()).done) this.#walk = undefined;
    return true;
  }

  /** The hashes of the measures to sweep for, if a sweep is due. */
  async #dueMeasures(): Promise<string[] | undefined> {
    if (this.#isDoneForGood) return undefined;
    const { rollups, config, coordinator } = this.#parts;
    const { hashes, workersAgree } = await coordinator.measuresOfOthers();
    // A sweep waits for the end of a rolling change, because the old workers cannot make the new parts.
    if (!workersAgree) return undefined;
    const own = allMeasures(config).map(({ hash }) => hash);
    const measures = [...new Set([...own, ...hashes])].sort();
    if (!(await rollups.isSweptFor(measures))) return measures;
    this.#isDoneForGood = !coordinator.policy.othersCanAddMeasures;
    return undefined;
  }

  async *#requestAll(measures: string[]): AsyncGenerator<void> {
    const { rollups } = this.#parts;
    await rollups.recordSweep(undefined);
    for await (const anchorKeys of rollups.walkKeys()) {
      for (const anchorKey of anchorKeys) this.#requests.request(anchorKey, "long");
      yield;
    }
    await rollups.recordSweep(measures);
  }
}
