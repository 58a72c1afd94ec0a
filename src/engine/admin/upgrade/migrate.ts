import type { EventWriter } from "../../ingest/event-writer.ts";
import { recomputeEveryone } from "../../jobs/recompute-everyone.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import { writeAnchorMoves } from "../../storage/anchor-moves.ts";
import { convertWorkLog, tidyFormat3Rows } from "../../storage/format-3.ts";
import { recordTakeover } from "../../storage/installation.ts";
import { type SequenceIds, sequenceIdJustBefore } from "../../storage/sequence-ids.ts";
import type { RefileParts } from "../refile.ts";
import { anchorMovesIn, moveMisplaced } from "../refile.ts";
import type { DateLinksParts } from "./date-links.ts";
import { dateLinks } from "./date-links.ts";
import type { OldVerdictParts } from "./list-old-verdicts.ts";
import { listOldVerdicts } from "./list-old-verdicts.ts";
import { carryCapsOver } from "./moved-anchors.ts";

export interface MigrationParts extends RefileParts, DateLinksParts, OldVerdictParts {
  log: WorkLog;
  sequenceIds: SequenceIds;
  eventWriter: EventWriter;
}

/**
 * Brings a store of format 3 up to format 4. Format 3 gave `+` another meaning, knew fewer junk values and kept links
 * without times, so all that was derived from its events is made again. The migration runs before the server listens,
 * and can run again after a crash.
 */
export async function migrate(parts: MigrationParts): Promise<void> {
  const { store, sequenceIds, events, rollups, log, eventWriter } = parts;
  const firstUnfinished = (await convertWorkLog(store)) ?? sequenceIds.next();
  await tidyFormat3Rows(store);
  await rollups.discardAll();
  const misplaced = new Set<string>();
  for await (const rows of events.walk()) {
    const moves = anchorMovesIn(parts, rows);
    for (const { fromKey } of moves) misplaced.add(fromKey);
    await writeAnchorMoves(store, moves);
  }
  for (const anchorKey of misplaced) await moveMisplaced(parts, eventWriter, anchorKey, { isCopy: true });
  await upgradeRows(parts);
  await recomputeEveryone(parts, log);
  await recordTakeover(store, {
    countedThrough: sequenceIdJustBefore(firstUnfinished),
    endsAt: sequenceIds.next(),
  });
}

/** The rest of a migration, once every event is under its right anchor. The restore of an old backup ends with it too. */
export async function upgradeRows(parts: MigrationParts): Promise<void> {
  await carryCapsOver(parts);
  await dateLinks(parts);
  await listOldVerdicts(parts);
}
