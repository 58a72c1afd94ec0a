import type { Config } from "../../core/config/config.ts";
import type { Store } from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { Job } from "../jobs/worker.ts";
import {
  deleteRecordMentions,
  deleteRecords,
  isTally,
  readRecordMentions,
  recordPages,
  type StoredRecord,
  walkRecords,
} from "../storage/firing-records.ts";

const PARALLEL_KEYS = 8;

/**
 * Deletes the records that hold data of these keys, and whose profile was read no later than `through`. `isLast` says
 * that no such record can still be on its way to the store. `ofOthersThrough` is the bound for other profiles' records.
 */
export async function forgetRecords(
  store: Store,
  keys: string[],
  {
    through: ownThrough,
    ofOthersThrough = ownThrough,
    isLast,
  }: { through: number; ofOthersThrough?: number; isLast: boolean },
): Promise<void> {
  const erased = new Set(keys);
  const mentions = await mapAtMost(keys, PARALLEL_KEYS, (key) => readRecordMentions(store, key));
  const stillMentioning = new Set<string>();
  await mapAtMost([...new Set([...keys, ...mentions.flat()])], PARALLEL_KEYS, async (profileId) => {
    const through = erased.has(profileId) ? ownThrough : ofOthersThrough;
    for await (const page of recordPages(store, profileId)) {
      const theirs = page.filter(({ content }) =>
        (isTally(content) ? [profileId] : content.keys).some((key) => erased.has(key)),
      );
      if (theirs.some(({ content }) => content.time > through)) stillMentioning.add(profileId);
      await deleteRecords(
        store,
        theirs.filter(({ content }) => content.time <= through),
      );
    }
  });
  for (const [index, key] of isLast ? keys.entries() : [])
    await deleteRecordMentions(store, key, mentions[index]?.filter((id) => !stillMentioning.has(id)) ?? []);
}

interface RecordExpiryParts {
  store: Store;
  config: Config;
  clockHistory: ClockHistory;
  coordinator: Coordinator;
}

/** Once a day, deletes the records that are past the retention. The server that holds the first shard does it. */
export class RecordExpiryJob implements Job {
  readonly idleMs = 60_000;
  readonly #parts: RecordExpiryParts;
  #purgedBefore = 0;
  #walk: { keptFrom: number; pages: AsyncIterator<StoredRecord[]> } | undefined;

  constructor(parts: RecordExpiryParts) {
    this.#parts = parts;
  }

  async step(): Promise<boolean> {
    const { store, config, clockHistory, coordinator } = this.#parts;
    const keptFrom = config.retention.keptFrom(clockHistory.confirmedNow());
    if (keptFrom <= this.#purgedBefore || !coordinator.heldShards().includes(0)) return false;
    const walk = this.#walk ?? { keptFrom, pages: walkRecords(store) };
    // The walk is dropped if this page fails, since a failed iterator would look like one that has ended.
    this.#walk = undefined;
    const page = await walk.pages.next();
    if (page.done) this.#purgedBefore = walk.keptFrom;
    else {
      await deleteRecords(
        store,
        page.value.filter(({ content }) => content.time < walk.keptFrom),
      );
      this.#walk = walk;
    }
    return !page.done;
  }

  async finish(): Promise<void> {
    await this.#walk?.pages.return?.();
  }
}
