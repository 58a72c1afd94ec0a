import type { Store } from "../../../core/store.ts";
import { groupBy, mapAtMost } from "../../../util/groups.ts";
import type { EventTable } from "../../storage/event-table.ts";
import { anchorKeyOf, deleteVerdicts, idempotencyKeyOf, walkVerdicts } from "../../storage/verdicts.ts";

const PARALLEL_ANCHORS = 16;

/** Deletes the verdicts of events that a restore has given another anchor, or left out. No erasure could find them. */
export async function dropOrphanedVerdicts(store: Store, events: EventTable): Promise<void> {
  for await (const page of walkVerdicts(store)) {
    const idempotencyKeys = page.map(({ idempotencyKey }) => idempotencyKey);
    await mapAtMost(
      [...groupBy(idempotencyKeys, anchorKeyOf)],
      PARALLEL_ANCHORS,
      async ([anchorKey, share]) => {
        const orphans = new Set(share);
        for await (const { entries } of events.logOf(anchorKey).read("")) {
          for (const entry of entries) orphans.delete(idempotencyKeyOf(anchorKey, entry));
          if (orphans.size === 0) return;
        }
        await deleteVerdicts(store, [...orphans]);
      },
    );
  }
}
