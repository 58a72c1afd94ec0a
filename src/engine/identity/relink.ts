import { BadEvent, UserError } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { Mutation, PartitionRow } from "../../core/store.ts";
import type { Context } from "../context.ts";
import type { LinkGuard } from "../coordination/supernode-guard.ts";
import { NO_LINK_GUARD } from "../coordination/supernode-guard.ts";
import { identify } from "../ingest/normalize-event.ts";
import { decodeRow, eventPages } from "../storage/event-rows.ts";
import { type End, incomingRow, type Link, nameRow, outgoingRow } from "../storage/links.ts";

// Works out links again from events that are already stored.

/** Writes the name and the links of a queue's events again. */
export async function relink(context: Context, anchorKey: string): Promise<void> {
  for await (const rows of eventPages(context.store, anchorKey, "")) {
    const { anchors, links } = linksIn(
      context,
      rows.map((row) => ({ ...row, partition: anchorKey })),
    );
    if (anchors.length > 0) await context.store.write([...anchors.map(nameRow), ...rowsOfLinks(links)]);
  }
}

/** The anchors and the links of some rows of `events`, each link with its earliest time. It skips misplaced events. */
export function linksIn(context: Context, rows: PartitionRow[]): { anchors: End[]; links: Link[] } {
  const ends = new Map<Identifier, End>();
  const endOf = (identifier: Identifier): End => {
    if (!ends.has(identifier)) ends.set(identifier, { identifier, key: context.keyOf(identifier) });
    return ends.get(identifier) as End;
  };
  const anchors = new Set<End>();
  const links = new Map<string, Link>();
  for (const { partition, key: madeIn, value } of rows) {
    for (const { event } of decodeRow(value)) {
      const [anchor, ...others] = identifiersOf(context, event).map(endOf);
      if (anchor?.key !== partition) continue;
      anchors.add(anchor);
      for (const other of others) {
        // Other people's events still name an erased identifier, but their links to it went with it.
        if (context.erased.wasRemovedAfter(other.key, event.receivedAt)) continue;
        const name = anchor.key + other.key;
        if (event.time < (links.get(name)?.time ?? Number.POSITIVE_INFINITY))
          links.set(name, { anchor, other, time: event.time, madeIn });
      }
    }
  }
  return { anchors: [...anchors], links: [...links.values()] };
}

export function rowsOfLinks(links: Link[], guard: LinkGuard = NO_LINK_GUARD): Mutation[] {
  const others = new Set(links.map(({ other }) => other));
  return [...[...others].map(nameRow), ...links.flatMap((link) => rowsOfLink(link, guard))];
}

export function rowsOfLink(link: Link, guard: LinkGuard): Mutation[] {
  const rows: Mutation[] = [];
  if (guard.hasRoom(link, "outgoing")) rows.push(outgoingRow(link));
  if (guard.hasRoom(link, "incoming")) rows.push(incomingRow(link));
  return rows;
}

/** A stored event's identifiers under today's rules, the anchor first. */
export function identifiersOf({ config }: Context, event: Event): Identifier[] {
  try {
    return identify(event, config.identity);
  } catch (error) {
    if (!(error instanceof BadEvent)) throw error;
    throw new UserError(`The new identity types do not fit the stored event ${event.id}. ${error.message}`);
  }
}
