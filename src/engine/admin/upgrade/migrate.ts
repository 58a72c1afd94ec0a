import type { Context } from "../../context.ts";
import type { LinkGuard } from "../../coordination/supernode-guard.ts";
import type { EventWriter } from "../../ingest/event-writer.ts";
import { recomputeEveryone } from "../../jobs/recompute-everyone.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import { Mark } from "../../storage/marks.ts";
import { moveMisplaced, rightAnchorsOfMisplaced } from "../refile.ts";
import { dateLinks } from "./date-links.ts";
import { listOldVerdicts } from "./list-old-verdicts.ts";
import { carryCapsOver, moveRow } from "./moved-anchors.ts";
import { UPGRADED_ROW } from "./upgraded-at.ts";

const DISUSED_META = ["full", "unscrubbed"];

interface Parts {
  context: Context;
  log: WorkLog;
  eventWriter: EventWriter;
  sides: LinkGuard;
}

/**
 * Brings a store of format 3 up to format 4. That format's events were read with another `+`, fewer junk values and
 * undated links, so all that was derived from them is made again. It runs before the server listens, and can run
 * again after a crash.
 */
export async function migrate({ context, log, eventWriter, sides }: Parts): Promise<void> {
  const { store, clock, keyOf } = context;
  await store.compareAndSet(UPGRADED_ROW, undefined, String(clock()));
  for (const partition of DISUSED_META) await store.deleteRange({ table: "meta", partition });
  await context.rollups.discardAll();
  const misplaced = new Set<string>();
  for await (const rows of store.walk("events")) {
    const moves = rows.flatMap((row) =>
      rightAnchorsOfMisplaced(context, row).map((anchor) => [row.partition, keyOf(anchor)] as const),
    );
    for (const [fromKey] of moves) misplaced.add(fromKey);
    if (moves.length > 0) await store.write(moves.map((move) => moveRow(...move)));
  }
  for (const anchorKey of misplaced) await moveMisplaced(context, eventWriter, anchorKey, Mark.UPGRADED);
  await upgradeRows(context, sides);
  await recomputeEveryone(context, log, Mark.UPGRADED);
}

/** The rest of a migration, once every event is with its right anchor. A restore of an old backup ends with it too. */
export async function upgradeRows(context: Context, sides: LinkGuard): Promise<void> {
  await carryCapsOver(context);
  await dateLinks(context, sides);
  await listOldVerdicts(context);
}
