import { groupBy, mapAtMost } from "../../../util/groups.ts";
import { anchorKeyOf, isVerdict, occasionOf } from "../../actions/verdicts.ts";
import type { Context } from "../../context.ts";
import { forgetVerdicts } from "../../removal/purge.ts";
import { EventLog } from "../../storage/event-log.ts";

const PARALLEL_ANCHORS = 16;

/** Deletes the verdicts of events that a restore has given another anchor, or left out. No erasure could find them. */
export async function dropOrphanedVerdicts(context: Context): Promise<void> {
  const { store } = context;
  for await (const rows of store.walk("firings")) {
    const occasions = rows.filter(isVerdict).map(({ partition }) => partition);
    await mapAtMost([...groupBy(occasions, anchorKeyOf)], PARALLEL_ANCHORS, async ([anchorKey, share]) => {
      const orphans = new Set(share);
      for await (const { entries } of new EventLog(store, anchorKey).read("")) {
        for (const entry of entries) orphans.delete(occasionOf(anchorKey, entry));
        if (orphans.size === 0) return;
      }
      await forgetVerdicts(context, [...orphans]);
    });
  }
}
