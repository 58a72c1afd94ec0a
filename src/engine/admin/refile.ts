import { UserError } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import { type Identifier, typeNameOf } from "../../core/identity/identifier.ts";
import type { PartitionRow } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { identifiersOf, linksIn, rowsOfLinks } from "../identity/relink.ts";
import { encoderForRun } from "../ingest/encoded-event.ts";
import type { EventWriter } from "../ingest/event-writer.ts";
import { purgeEvents } from "../removal/purge.ts";
import { decodeRow, eventPages } from "../storage/event-rows.ts";
import { EventRow } from "../storage/event-table.ts";
import { type Link, NAME_KEY } from "../storage/links.ts";
import type { Marks } from "../storage/marks.ts";

// These bring stored events into line with changed identity rules. They run before the server listens, and can run
// again after a crash.

/** Gives stored events their links to identifiers of new types. Refuses if any would need another anchor. */
export async function linkAddedTypes(context: Context, addedTypes: string[]): Promise<void> {
  const { store } = context;
  const isAdded = (identifier: Identifier): boolean => addedTypes.includes(typeNameOf(identifier));
  const addedLinks = (rows: PartitionRow[]): Link[] =>
    linksIn(context, rows.map(EventRow.fromDump)).links.filter(({ other }) => isAdded(other.identifier));
  let hasLinks = false;
  // Nothing is written until all is known to fit, since the old configuration could not read the new links.
  for await (const rows of store.walk("events")) {
    const anchor = rows.flatMap((row) => rightAnchorsOfMisplaced(context, row)).find(isAdded);
    if (anchor !== undefined) {
      throw new UserError(
        `The store holds events whose strongest identifier would be of the new identity type ${typeNameOf(anchor)}, ` +
          "so they are filed in the wrong place for it. Remove that type, or use a new store.",
      );
    }
    hasLinks ||= addedLinks(rows).length > 0;
  }
  if (!hasLinks) return;
  for await (const rows of store.walk("events")) await store.write(rowsOfLinks(addedLinks(rows)));
}

/** Moves the events anchored on a value that is now ignored to their next strongest identifier. */
export async function refileIgnored(context: Context, eventWriter: EventWriter): Promise<void> {
  for await (const rows of context.store.walk("links")) {
    for (const { partition, key, value } of rows) {
      if (key === NAME_KEY && !context.config.identity.counts(value))
        await moveMisplaced(context, eventWriter, partition);
    }
  }
}

/** For each event in a row that today's rules anchor elsewhere, that anchor. */
export function rightAnchorsOfMisplaced(context: Context, { partition, value }: PartitionRow): Identifier[] {
  return decodeRow(value).flatMap(
    ({ event }) => identifiersIfMisplaced(context, partition, event)?.[0] ?? [],
  );
}

/** Moves those of a queue's events that belong to another anchor. `marks` replaces what the work log says of them. */
export async function moveMisplaced(
  context: Context,
  eventWriter: EventWriter,
  anchorKey: string,
  marks?: Marks,
): Promise<void> {
  const { store, clock } = context;
  const encodeEvent = encoderForRun();
  await context.rollups.discard(anchorKey);
  for await (const rows of eventPages(store, anchorKey, "")) {
    const encodedEvents = rows
      .flatMap(({ value }) => decodeRow(value))
      .flatMap(({ event, position }) => {
        const identifiers = identifiersIfMisplaced(context, anchorKey, event);
        return identifiers ? [encodeEvent({ ...event, importedAt: clock() }, identifiers, position)] : [];
      });
    await eventWriter.write(
      encodedEvents.map((encodedEvent) => ({ ...encodedEvent, marks: marks ?? encodedEvent.marks })),
    );
  }
  await purgeEvents(context, anchorKey, ({ event }) =>
    identifiersIfMisplaced(context, anchorKey, event) ? "gone" : "kept",
  );
}

/** An event with no identifier left stays where it is, in no profile, so that a mistaken `ignore` loses nothing. */
function identifiersIfMisplaced(context: Context, anchorKey: string, event: Event): Identifier[] | undefined {
  const identifiers = identifiersOf(context, event);
  return identifiers[0] !== undefined && context.keyOf(identifiers[0]) !== anchorKey
    ? identifiers
    : undefined;
}
