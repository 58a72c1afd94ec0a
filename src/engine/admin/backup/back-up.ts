import { randomUUID } from "node:crypto";
import type { Config } from "../../../core/config/config.ts";
import type { Store } from "../../../core/store.ts";
import { isoTime } from "../../../core/timestamp.ts";
import { predatesErasure } from "../../actions/deliveries.ts";
import type { Coordinator } from "../../coordination/coordinator.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import type { BackedUpRow } from "../../storage/backup-rows.ts";
import { readBackupRows } from "../../storage/backup-rows.ts";
import type { Erased } from "../../storage/erasures.ts";
import { readPurgedThrough } from "../../storage/erasures.ts";
import { readAnchorRules } from "../../storage/installation.ts";
import type { Clock, SequenceIds } from "../../storage/sequence-ids.ts";
import { catchUp } from "./catch-up.ts";
import { BACKUP_FORMAT, type Header, type Trailer } from "./format.ts";

interface BackUpParts {
  store: Store;
  config: Config;
  clock: Clock;
  coordinator: Coordinator;
  sequenceIds: SequenceIds;
  erased: Erased;
}

/**
 * The lines of a backup, some at a time. It holds every event that was acknowledged before it began.
 * `signal` says that nobody is reading any more.
 */
export async function* backUp(parts: BackUpParts, log: WorkLog, signal: AbortSignal): AsyncGenerator<string> {
  const { store, clock, coordinator, config, erased } = parts;
  coordinator.checkReady();
  const purgedThrough = (await readPurgedThrough(store)) ?? "";
  yield lineOf({
    backstitchBackup: BACKUP_FORMAT,
    id: randomUUID(),
    startedAt: isoTime(clock()),
    filed: await readAnchorRules(store),
  });
  const trailer: Trailer = { rows: 0 };
  const pages = readBackupRows(store, {
    purgedThrough,
    async beforeDeliveries() {
      const hasWebhooks = config.actions.some(({ webhook }) => webhook);
      if (hasWebhooks && !(await catchUp(parts, log, signal))) trailer.isBehind = true;
    },
    includesDelivery: (delivery) => !predatesErasure(erased, delivery),
  });
  for await (const rows of pages) {
    trailer.rows += rows.length;
    if (rows.length > 0) yield rows.map(lineOf).join("");
  }
  yield lineOf(trailer);
}

/** JSON leaves U+2028 and U+2029 bare, and some readers of lines break at them. */
function lineOf(content: Header | BackedUpRow | Trailer): string {
  return `${JSON.stringify(content).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
}
