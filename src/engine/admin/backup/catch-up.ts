import { type Store, StoreUnavailable } from "../../../core/store.ts";
import { pause } from "../../../util/sleep.ts";
import { type Coordinator, unusedKeyIn } from "../../coordination/coordinator.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import type { Clock, SequenceIds } from "../../storage/sequence-ids.ts";
import { readShardStates } from "../../storage/shard-states.ts";
import { recomputeItem } from "../../storage/work-item.ts";

const POLL_MS = 50;
const POLLS_PER_SETTLING = 20;
/** A background that makes no progress for this long, plus the settling time, is taken to have stopped. */
const PATIENCE_MS = 30_000;

interface CatchUpParts {
  store: Store;
  clock: Clock;
  coordinator: Coordinator;
  sequenceIds: SequenceIds;
}

/**
 * Waits until the background has made a delivery for every firing so far. A firing spends its cap first, and gets its
 * delivery only when a shard commits its next step. After a decision, that is the step in which the shard reaches the event.
 *
 * Resolves to false if the background has stopped, as it does with no worker or on a full disk.
 */
export async function catchUp(
  { store, clock, coordinator, sequenceIds }: CatchUpParts,
  log: WorkLog,
  signal: AbortSignal,
): Promise<boolean> {
  const shards = Array.from({ length: coordinator.shardCount }, (_, shard) => shard);
  const [start, startTime] = [sequenceIds.next(), clock()];
  try {
    // Each request changes nothing, but the shard's cursor passes it only once the shard has recorded another step.
    await log.post(shards.map((shard) => recomputeItem(unusedKeyIn(shard))));
  } catch (error) {
    if (error instanceof StoreUnavailable) return false;
    throw error;
  }
  const pollMs = Math.max(POLL_MS, coordinator.settlingMs / POLLS_PER_SETTLING);
  for (let known = "", idleMs = 0; idleMs < PATIENCE_MS + coordinator.settlingMs && !signal.aborted; ) {
    const cursors = await log.cursors();
    const behind = (await readShardStates(store, shards.length)).flatMap(
      ({ nextTimer, timersAfter }, shard) => {
        const cursor = cursors("members", shard);
        if (cursor <= start) return [cursor];
        // A restore takes every timer that was due when the backup began to have fired.
        return nextTimer !== undefined && nextTimer <= startTime ? [timersAfter] : [];
      },
    );
    if (behind.length === 0) return true;
    idleMs = behind.join() === known ? idleMs + pollMs : 0;
    known = behind.join();
    await pause(pollMs, signal);
  }
  return false;
}
