import { getOne, type RowKey } from "../../../core/store.ts";
import type { Context } from "../../context.ts";
import type { Job } from "../../jobs/worker.ts";
import { Mark } from "../../storage/marks.ts";
import type { RollupRequests } from "./rollup-requests.ts";

/** The measures that every rollup is known to hold. */
const MEASURES_ROW: RowKey = { table: "meta", partition: "installation", key: "measures" };
/** The walk waits while this many of its nudges have not been taken up. */
const MAX_AHEAD = 1000;

/** After a change of definitions, nudges every rollup, a page at a time. The holder of the first shard does it. */
export class Sweep implements Job {
  readonly #context: Context;
  readonly #rollupRequests: RollupRequests & Required<Pick<Job, "backlog">>;
  #walk: AsyncGenerator<void> | undefined;
  /** A lone server's definitions cannot change under it. */
  #isDoneForGood = false;

  constructor(context: Context, rollupRequests: RollupRequests & Required<Pick<Job, "backlog">>) {
    this.#context = context;
    this.#rollupRequests = rollupRequests;
  }

  async backlog(): Promise<number> {
    return (await this.#due()) === undefined ? 0 : 1;
  }

  async step(): Promise<boolean> {
    if (!this.#context.coordinator.heldShards().includes(0)) {
      this.#walk = undefined;
      return false;
    }
    if ((await this.#rollupRequests.backlog()) >= MAX_AHEAD) return false;
    if (!this.#walk) {
      const measures = await this.#due();
      if (measures === undefined) return false;
      this.#walk = this.#nudgeAll(measures);
    }
    // After an error the walk counts as done, and is begun again.
    if ((await this.#walk.next()).done) this.#walk = undefined;
    return true;
  }

  /** During a rolling change there is nothing to sweep towards, since old workers cannot make the new parts. */
  async #due(): Promise<string | undefined> {
    if (this.#isDoneForGood) return undefined;
    const { store, config, coordinator } = this.#context;
    const { hashes, workersAgree } = await coordinator.measuresOfOthers();
    if (!workersAgree) return undefined;
    const own = config.definitions.measures.map(({ hash }) => hash);
    const measures = JSON.stringify([...new Set([...own, ...hashes])].sort());
    if ((await getOne(store, MEASURES_ROW)) !== measures) return measures;
    this.#isDoneForGood = !store.sharing;
    return undefined;
  }

  async *#nudgeAll(measures: string): AsyncGenerator<void> {
    const { store } = this.#context;
    await store.write([{ ...MEASURES_ROW, value: "" }]);
    for await (const heads of store.walk("rollups")) {
      for (const { partition } of heads) this.#rollupRequests.request(partition, Mark.LONG);
      yield;
    }
    await store.write([{ ...MEASURES_ROW, value: measures }]);
  }
}
