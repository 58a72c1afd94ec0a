import { StoreUnavailable } from "../../../core/store.ts";
import { pause } from "../../../util/sleep.ts";
import type { Coordinator } from "../../coordination/coordinator.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import { Mark } from "../../storage/marks.ts";
import type { SequenceIds } from "../../storage/sequence-ids.ts";
import { workRequest } from "../../storage/work-item.ts";

const POLL_MS = 50;
const POLLS_PER_SETTLING = 20;
/** A background that makes no progress for this long, plus the settling time, is taken to have stopped. */
const PATIENCE_MS = 30_000;

interface CatchUpParts {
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
  { coordinator, sequenceIds }: CatchUpParts,
  log: WorkLog,
  signal: AbortSignal,
): Promise<boolean> {
  const shards = Array.from({ length: coordinator.shardCount }, (_, shard) => shard);
  const start = sequenceIds.next();
  try {
    // Each request changes nothing, but the shard's cursor passes it only once the shard has recorded another step.
    await log.post(shards.map((shard) => workRequest(unusedKeyIn(shard), Mark.TIMER)));
  } catch (error) {
    if (error instanceof StoreUnavailable) return false;
    throw error;
  }
  const pollMs = Math.max(POLL_MS, coordinator.settlingMs / POLLS_PER_SETTLING);
  for (let known = "", idleMs = 0; idleMs < PATIENCE_MS + coordinator.settlingMs && !signal.aborted; ) {
    const cursors = await log.cursors();
    const behind = shards.map((shard) => cursors("members", shard)).filter((cursor) => cursor <= start);
    if (behind.length === 0) return true;
    idleMs = behind.join() === known ? idleMs + pollMs : 0;
    known = behind.join();
    await pause(pollMs, signal);
  }
  return false;
}

/** A key's last digits choose its shard. No identifier has this key, since it is not a UUID of version 5. */
function unusedKeyIn(shard: number): string {
  return `00000000-0000-0000-0000-${shard.toString(16).padStart(12, "0")}`;
}
