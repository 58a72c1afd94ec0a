import { type LinkRules, linksIn } from "../identity/relink.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { LinkRow } from "../storage/links.ts";
import { endOf, type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";

type LinkAgesParts = LinkRules & { events: EventTable };

/**
 * Tells old links from new ones, during one update. A writer reads nothing, so a duplicate event can write its link's
 * rows again and make them look new. Only the anchor's events show that the link is older than its rows.
 */
export class LinkAges {
  readonly #parts: LinkAgesParts;
  readonly #searches = new Map<string, Promise<boolean>>();

  constructor(parts: LinkAgesParts) {
    this.#parts = parts;
  }

  /** Whether a commit up to `bound` had already made the link that this row records. */
  async wasMadeBy(
    bound: SequenceId,
    { anchorKey, otherKey }: { anchorKey: string; otherKey: string },
    { madeIn, time }: LinkRow,
  ): Promise<boolean> {
    if (madeIn <= bound) return true;
    // No event is stored before its own time, so the link of an event that has only just happened needs no search.
    if (time === undefined || sequenceIdAt(time) > bound) return false;
    const name = `${anchorKey} ${otherKey} ${time} ${bound}`;
    const search = this.#searches.get(name) ?? this.#search(anchorKey, otherKey, time, bound);
    this.#searches.set(name, search);
    return search;
  }

  async #search(anchorKey: string, otherKey: string, time: number, bound: SequenceId): Promise<boolean> {
    for await (const rows of this.#parts.events.pages(anchorKey, sequenceIdAt(time - 1), endOf(bound))) {
      const counted = rows.filter(({ sequenceId }) => sequenceId <= bound);
      const { links } = linksIn(this.#parts, counted);
      if (links.some((link) => link.other.key === otherKey && link.time <= time)) return true;
    }
    return false;
  }
}
