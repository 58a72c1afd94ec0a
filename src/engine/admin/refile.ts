import type { Config } from "../../core/config/config.ts";
import { UserError } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import { type Identifier, typeNameOf } from "../../core/identity/identifier.ts";
import { type Coordinator, shardOf } from "../coordination/coordinator.ts";
import { identifiersOf, linksIn, rowsOfLinks } from "../identity/relink.ts";
import { encoderForRun } from "../ingest/encoded-event.ts";
import type { EventWriter } from "../ingest/event-writer.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import { refreshEntities } from "../removal/entity-purge.ts";
import type { PurgeParts } from "../removal/purge.ts";
import { purgeEvents } from "../removal/purge.ts";
import type { AnchorMove } from "../storage/anchor-moves.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import type { EventRow } from "../storage/event-table.ts";
import type { Link } from "../storage/links.ts";
import type { RollupTable } from "../storage/rollup-table.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { WorkTable } from "../storage/work-table.ts";

// These bring stored events into line with changed identity rules. They run before the server listens, and can run
// again after a crash.

export interface RefileParts extends PurgeParts {
  config: Config;
  clock: Clock;
  erased: Erased;
  rollups: RollupTable;
  work: WorkTable;
  log: WorkLog;
  coordinator: Coordinator;
}

/** Gives stored events their links to identifiers of new types. Refuses if any would need another anchor. */
export async function linkAddedTypes(
  parts: RefileParts,
  addedTypes: string[],
  beforeWriting: () => Promise<void>,
): Promise<void> {
  const { store, events } = parts;
  const isAdded = (identifier: Identifier): boolean => addedTypes.includes(typeNameOf(identifier));
  const addedLinks = (rows: EventRow[]): Link[] =>
    linksIn(parts, rows).links.filter(({ other }) => isAdded(other.identifier));
  let hasLinks = false;
  // Nothing is written until all is known to fit, since the old configuration could not read the new links.
  for await (const rows of events.walk()) {
    const anchor = rows.flatMap((row) => rightAnchorsOfMisplaced(parts, row)).find(isAdded);
    if (anchor !== undefined) {
      throw new UserError(
        `The store holds events whose strongest identifier would be of the new identity type ${typeNameOf(anchor)}, ` +
          "so they are filed in the wrong place for it. Remove that type, or use a new store.",
      );
    }
    hasLinks ||= addedLinks(rows).length > 0;
  }
  if (!hasLinks) return;
  await beforeWriting();
  for await (const rows of events.walk()) await store.write(rowsOfLinks(addedLinks(rows)));
}

/** Moves the events anchored on a value that is now ignored to their next strongest identifier. */
export async function refileIgnored(parts: RefileParts, eventWriter: EventWriter): Promise<void> {
  for await (const names of parts.links.walkNames()) {
    for (const { key, identifier } of names)
      if (!parts.config.identity.counts(identifier)) await moveMisplaced(parts, eventWriter, key);
  }
}

/** The anchors that the current rules give to those of a row's events that are stored under another. */
function rightAnchorsOfMisplaced(parts: RefileParts, row: EventRow): Identifier[] {
  return row.events().flatMap(({ event }) => identifiersIfMisplaced(parts, row.anchorKey, event)?.[0] ?? []);
}

/** The moves that the current rules would make of these rows' events. */
export function anchorMovesIn(parts: RefileParts, rows: EventRow[]): AnchorMove[] {
  return rows.flatMap((row) =>
    rightAnchorsOfMisplaced(parts, row).map((anchor) => ({
      fromKey: row.anchorKey,
      toKey: parts.keyOf(anchor),
    })),
  );
}

/**
 * Moves those of an anchor's events that belong to another anchor. They become history, except those that the
 * background has yet to act on. `isCopy` says that the caller will have every profile recomputed.
 */
export async function moveMisplaced(
  parts: RefileParts,
  eventWriter: EventWriter,
  anchorKey: string,
  { isCopy = false } = {},
): Promise<void> {
  const { events, rollups, clock, work, coordinator } = parts;
  const encodeEvent = encoderForRun();
  const doneThrough = (await work.cursors())("members", shardOf(coordinator, anchorKey));
  await rollups.discard(anchorKey);
  for await (const rows of events.pages(anchorKey)) {
    const encodedEvents = rows.flatMap((row) =>
      row.events().flatMap(({ event, position }): EncodedEvent[] => {
        const identifiers = identifiersIfMisplaced(parts, anchorKey, event);
        if (!identifiers) return [];
        const isCounted = row.sequenceId <= doneThrough;
        const isWaiting = !isCounted && !event.importedAt;
        const encodedEvent = encodeEvent(
          isWaiting
            ? event
            : { ...event, importedAt: clock(), isMoved: (isCounted && !isCopy) || event.isMoved },
          identifiers,
          position,
        );
        return [isCopy && !isWaiting ? { ...encodedEvent, origin: "copy" } : encodedEvent];
      }),
    );
    await eventWriter.write(encodedEvents);
  }
  await purgeEvents(
    parts,
    anchorKey,
    ({ event }) => (identifiersIfMisplaced(parts, anchorKey, event) ? "gone" : "kept"),
    { keeps: () => false },
  );
  await refreshEntities(parts, anchorKey, { isLast: true });
}

/** An event with no identifier left stays where it is, in no profile, so that a mistaken `ignore` loses nothing. */
function identifiersIfMisplaced(
  parts: RefileParts,
  anchorKey: string,
  event: Event,
): Identifier[] | undefined {
  const identifiers = identifiersOf(parts, event);
  return identifiers[0] !== undefined && parts.keyOf(identifiers[0]) !== anchorKey ? identifiers : undefined;
}
