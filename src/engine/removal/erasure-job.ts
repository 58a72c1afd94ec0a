import { getOne, type Row, type RowKey, scanAll, scanOne, type Table } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { announcedRow } from "../members/published.ts";
import { type Stamp, stampAt } from "../stamps.ts";
import type { WorkLog } from "../work/work-log.ts";
import type { Job } from "../work/worker.ts";
import { ERASURES, type Erasure, UNSCRUBBED } from "./erased.ts";
import type { Eraser } from "./eraser.ts";

/** The stamp of the last erasure that is wholly done. */
export const PURGED_ROW: RowKey = { table: "meta", partition: "installation", key: "purged" };

const ERASURES_PER_STEP = 100;
/** For the work that was under way at the first purge. */
const MIN_DELAY_MS = 1000;

/** Purges again once everything has landed, and then has the store overwrite the bytes. The first shard's holder does it. */
export class ErasureJob implements Job {
  readonly idleMs = 250;
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #eraser: Eraser;
  /** Those that this job has purged, and that wait for their shards. */
  readonly #purged = new Set<Stamp>();

  constructor(context: Context, log: WorkLog, eraser: Eraser) {
    this.#context = context;
    this.#log = log;
    this.#eraser = eraser;
  }

  async backlog(): Promise<number> {
    return (await this.#unfinished()).length;
  }

  async step(): Promise<boolean> {
    const { store, fleet, clock, erased } = this.#context;
    if (erased.isEmpty || !fleet.heldShards().includes(0)) return false;
    fleet.checkReady();
    const rows = await this.#unfinished(stampAt(clock() - Math.max(2 * fleet.settlingMs, MIN_DELAY_MS)));
    const last = rows.at(-1);
    if (!last) return false;

    const erasures = rows
      .map(({ key, value }) => ({ stamp: key, ...(JSON.parse(value) as Erasure) }))
      .filter(({ isPurged }) => !isPurged);
    for (const erasure of erasures.filter(({ stamp }) => !this.#purged.has(stamp))) {
      erased.add(erasure);
      await this.#log.post(await this.#eraser.purge(erasure, { isLast: true }));
      this.#purged.add(erasure.stamp);
    }
    const keys = erasures.flatMap(({ own, shared }) => [...own, ...shared]);
    const announced = await store.get(keys.map(announcedRow));
    if (keys.some((key, index) => Number(announced[index] ?? 0) < (erased.toAnnounce(key) ?? 0)))
      return false;

    if (erasures.length > 0) await this.#scrub(keys);
    await store.write([{ ...PURGED_ROW, value: last.key }]);
    this.#purged.clear();
    return true;
  }

  async #scrub(keys: string[]): Promise<void> {
    const { store } = this.#context;
    if (!store.scrub) return;
    const neighbours = (await scanAll(store, UNSCRUBBED)).map(({ key }) => key);
    const within = (table: Table, prefixes: string[]): [Table, string][] =>
      [...new Set(prefixes)].map((prefix) => [table, prefix]);
    await store.scrub([
      ...(["events", "rollups", "nodes", "firings"] as const).flatMap((table) => within(table, keys)),
      ...within("links", [...keys, ...neighbours]),
      // Their rows are not filed by key.
      ...(["deliveries", "rejected"] as const).flatMap((table) => within(table, [""])),
    ]);
    await store.write(neighbours.map((key) => ({ ...UNSCRUBBED, key, value: undefined })));
  }

  async #unfinished(before?: Stamp): Promise<Row[]> {
    const { store } = this.#context;
    return scanOne(store, {
      ...ERASURES,
      after: await getOne(store, PURGED_ROW),
      before,
      limit: ERASURES_PER_STEP,
    });
  }
}
