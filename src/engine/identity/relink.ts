import type { Config } from "../../core/config/config.ts";
import { BadEvent, UserError } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import type { LinkGuard } from "../coordination/supernode-guard.ts";
import { NO_LINK_GUARD } from "../coordination/supernode-guard.ts";
import type { Editions } from "../storage/editions.ts";
import { entityNameRow } from "../storage/entity-table.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EventRow, EventTable } from "../storage/event-table.ts";
import { type End, incomingRow, type Link, nameRow, outgoingRow } from "../storage/links.ts";
import type { MutationWriter } from "../storage/tables.ts";
import { identify } from "./identify.ts";

// Works out links again from events that are already stored.

export interface LinkRules {
  config: Config;
  keyOf: KeyOf;
  erased: Erased;
}

export interface RelinkParts extends LinkRules {
  events: EventTable;
  store: MutationWriter;
}

/** Writes an anchor's name, and the links that its events make, once more. */
export async function relink(parts: RelinkParts, anchorKey: string): Promise<void> {
  for await (const rows of parts.events.pages(anchorKey)) {
    const { anchors, links } = linksIn(parts, rows);
    if (anchors.length > 0) await parts.store.write([...anchors.map(nameRow), ...rowsOfLinks(links)]);
  }
}

/** Writes an entity's name once more, from its first reference. Resolves to false if it has none. */
export async function rename(
  { store, events, editions }: RelinkParts & { editions: Editions },
  id: string,
): Promise<boolean> {
  for await (const rows of events.entityLogOf(id, undefined).pages()) {
    for (const { edition, key } of rows) {
      const type = editions.written.find((each) => each.id === edition)?.rule.type;
      if (type !== undefined) return store.write([entityNameRow({ id, type, key })]).then(() => true);
    }
  }
  return false;
}

/**
 * The anchors and the links of some stored events, each link with its earliest time. An event is skipped if today's
 * rules would give it another anchor.
 */
export function linksIn(parts: LinkRules, rows: EventRow[]): { anchors: End[]; links: Link[] } {
  const ends = new Map<Identifier, End>();
  const endOf = (identifier: Identifier): End => {
    if (!ends.has(identifier)) ends.set(identifier, { identifier, key: parts.keyOf(identifier) });
    return ends.get(identifier) as End;
  };
  const anchors = new Set<End>();
  const links = new Map<string, Link>();
  for (const row of rows) {
    for (const { event } of row.events()) {
      const [anchor, ...others] = identifiersOf(parts, event).map(endOf);
      if (anchor?.key !== row.anchorKey) continue;
      anchors.add(anchor);
      for (const other of others) {
        // Other people's events still name an erased identifier, but their links to it went with it.
        if (parts.erased.wasRemovedAfter(other.key, event.receivedAt)) continue;
        const name = anchor.key + other.key;
        if (event.time < (links.get(name)?.time ?? Number.POSITIVE_INFINITY))
          links.set(name, {
            anchor,
            other,
            time: event.time,
            madeIn: row.sequenceId,
            isHistory: Boolean(event.importedAt),
          });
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
export function identifiersOf({ config }: { config: Config }, event: Event): Identifier[] {
  try {
    return identify(event, config.identity);
  } catch (error) {
    if (!(error instanceof BadEvent)) throw error;
    throw new UserError(`The new identity types do not fit the stored event ${event.id}. ${error.message}`);
  }
}
