import type { FullSides } from "../cluster/full-sides.ts";
import type { Context } from "../context.ts";
import type { Filer } from "../filer.ts";
import { moveMisplaced, rightAnchorsOfMisplaced } from "../refile.ts";
import { discardAllRollups } from "../rollup/roll-up.ts";
import { lookAtEveryone } from "../work/look-at-everyone.ts";
import { Mark } from "../work/marks.ts";
import type { WorkLog } from "../work/work-log.ts";
import { dateLinks } from "./date-links.ts";
import { listOldVerdicts } from "./list-old-verdicts.ts";
import { UPGRADED_ROW } from "./upgraded-at.ts";

interface Parts {
  context: Context;
  log: WorkLog;
  filer: Filer;
  sides: FullSides | undefined;
}

/**
 * Brings a store of format 3 up to format 4. That format's events were read with another `+`, fewer junk values and
 * undated links, so all that was derived from them is made again. It runs before the server listens, and can run
 * again after a crash.
 */
export async function migrate({ context, log, filer, sides }: Parts): Promise<void> {
  const { store, clock } = context;
  await store.compareAndSet(UPGRADED_ROW, undefined, String(clock()));
  await discardAllRollups(store);
  const misplaced = new Set<string>();
  for await (const rows of store.walk("events")) {
    for (const row of rows)
      if (rightAnchorsOfMisplaced(context, row).length > 0) misplaced.add(row.partition);
  }
  for (const anchorKey of misplaced) await moveMisplaced(context, filer, anchorKey, Mark.UPGRADED);
  await dateLinks(context, sides);
  await listOldVerdicts(context);
  await lookAtEveryone(context, log, Mark.UPGRADED);
}
