import { isUnownedLog } from "../../../core/entities/ids.ts";
import type { Event } from "../../../core/event.ts";
import type { Store } from "../../../core/store.ts";
import { groupsWeighing, mapAtMost } from "../../../util/groups.ts";
import type { IdentityParts } from "../../identity/identity-resolver.ts";
import type { StitchedEvent } from "../../ingest/event-sink.ts";
import type { RollupParts } from "../../profiles/rollups/rollup.ts";
import type { EventRow, EventTable } from "../../storage/event-table.ts";
import type { Clock } from "../../storage/sequence-ids.ts";
import { throttle } from "../../storage/throttled-store.ts";
import { longLogInOrder, rowsInOrder } from "./event-order.ts";
import { Owners } from "./owners.ts";

/** An anchor's log up to this size is sorted in memory. Short logs are handled together, up to the same size. */
const SHORT_LOG_CHARACTERS = 2 ** 20;
const PARALLEL_ANCHORS = 16;
/** Anchors are gathered so that their links can be read in parallel. Cassandra's walk gives only one to a page. */
const GATHERED_ANCHORS = 64;

interface WalkedLog {
  anchorKey: string;
  characters: number;
  /** Undefined if the log is long. */
  rows: EventRow[] | undefined;
}

interface ExportEventsParts extends RollupParts, IdentityParts {
  store: Store;
  clock: Clock;
}

/** Every event that is in a profile or is unowned, some at a time. An anchor's events come together, in the order of its timeline. */
export async function* allEvents(direct: ExportEventsParts): AsyncGenerator<StitchedEvent[]> {
  const parts = throttle(direct);
  const { config, clock, coordinator } = parts;
  const keptFrom = config.retention.keptFrom(clock());
  const owners = new Owners(parts);
  const stitch = (events: Event[], profileId: string | null): StitchedEvent[] =>
    events.filter(({ time }) => time >= keptFrom).map((event) => ({ profileId, event }));

  for await (const logs of walkLogs(parts.events)) {
    for (const group of groupsWeighing(logs, SHORT_LOG_CHARACTERS, ({ characters }) => characters)) {
      coordinator.checkReady();
      const found = await mapAtMost(group, PARALLEL_ANCHORS, async ({ anchorKey, rows }) => {
        const profileId = isUnownedLog(anchorKey) ? null : await owners.profileIdOf(anchorKey);
        if (profileId === undefined) return [];
        return [{ anchorKey, profileId, events: rows && (await rowsInOrder(parts, anchorKey, rows)) }];
      });
      yield found.flat().flatMap(({ events = [], profileId }) => stitch(events, profileId));
      for (const { anchorKey, profileId } of found.flat().filter(({ events }) => !events))
        for await (const events of longLogInOrder(parts, anchorKey)) yield stitch(events, profileId);
    }
  }
}

async function* walkLogs(events: EventTable): AsyncGenerator<WalkedLog[]> {
  const logs: WalkedLog[] = [];
  for await (const page of events.walk()) {
    for (const row of page) {
      if (logs.at(-1)?.anchorKey !== row.anchorKey)
        logs.push({ anchorKey: row.anchorKey, characters: 0, rows: [] });
      const log = logs.at(-1) as WalkedLog;
      log.characters += row.characters;
      if (log.characters > SHORT_LOG_CHARACTERS) log.rows = undefined;
      log.rows?.push(row);
    }
    // The last one may go on in the next page.
    if (logs.length > GATHERED_ANCHORS) yield logs.splice(0, logs.length - 1);
  }
  yield logs;
}
