import type { Identifier } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { rowsOfLink } from "../identity/relink.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { eventRow, OpenRow, weightOf } from "../storage/event-rows.ts";
import type { LinkCache } from "../storage/link-cache.ts";
import { type End, type Link, nameRow } from "../storage/links.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { workRequest } from "../storage/work-item.ts";

const MAX_ROW_EVENTS = 64;
const MAX_ROW_CHARACTERS = 64 * 1024;

/** An identifier in one commit, where it is hashed only once. */
interface Met extends End {
  row: NewRow | undefined;
  /** Whether this commit writes its name row. */
  isNamed: boolean;
  /** The anchor that it was last seen with, and the time of that event. */
  lastLinked: Met | undefined;
  lastLinkedAt: number;
}

interface NewRow {
  anchorKey: string;
  sequenceId: SequenceId;
  content: OpenRow;
  marks: Marks;
}

/** The rows that put some events in their anchors' queues, and their links in place. */
export class Commit {
  readonly sequenceId: SequenceId;
  readonly rows: Mutation[] = [];
  readonly items: WorkItem[] = [];
  /** The events that take more than their queue's row, and so can be left half written. */
  readonly linking: { anchorKey: string; encodedEvent: EncodedEvent }[] = [];
  readonly #context: Context;
  readonly #written: LinkCache;

  readonly #met = new Map<Identifier, Met>();
  /** Each with the earliest time that this commit has for it, by the keys of its ends. */
  readonly #newLinks = new Map<string, Link>();
  readonly #keptFrom: number;
  #isExpired = false;
  #linksMade = 0;
  readonly #noted: [string, string][] = [];

  constructor(
    context: Context,
    written: LinkCache,

    encodedEvents: EncodedEvent[],
  ) {
    this.#context = context;
    this.#written = written;

    this.#keptFrom = context.config.retention.keptFrom(context.clock());
    written.forgetAllIfChanged(this.#keptFrom);
    this.sequenceId = context.sequenceIds.next();

    const queueRows: NewRow[] = [];
    for (const encodedEvent of encodedEvents) this.#add(encodedEvent, queueRows);
    for (const link of this.#newLinks.values()) this.#writeLink(link);
    for (const { anchorKey, sequenceId, content, marks } of queueRows) {
      const { table, partition, key } = eventRow(anchorKey, sequenceId);
      const weight = weightOf(content.events, content.characters);
      this.rows.push({ table, partition, key, value: content.close() });
      this.items.push({
        key: anchorKey,
        weight,
        marks,
        detail: sequenceId === this.sequenceId ? undefined : sequenceId,
      });
    }
  }

  /** Its links may not have been written, so the next event that has them must write them. */
  abandon(): void {
    for (const [key, otherKey] of this.#noted) this.#written.forget(key, otherKey);
  }

  #add(encodedEvent: EncodedEvent, queueRows: NewRow[]): void {
    const { identifiers } = encodedEvent;
    const madeBefore = this.#linksMade;
    const { erased, keyOf } = this.#context;
    if (!erased.isEmpty && erased.drops(keyOf(identifiers[0] as Identifier), encodedEvent)) return;
    this.#isExpired = encodedEvent.time < this.#keptFrom;
    const anchor = this.#meet(identifiers[0] as Identifier);
    let { row } = anchor;
    // Only an anchor's name is remembered as written. Any other is deleted with its last link, so it is written with each.
    if (!row && this.#isNew(anchor.key, anchor.key, 0)) this.#name(anchor);
    if (!row || row.content.events === MAX_ROW_EVENTS || row.content.characters > MAX_ROW_CHARACTERS) {
      const sequenceId = row ? this.#context.sequenceIds.next() : this.sequenceId;
      row = { anchorKey: anchor.key, sequenceId, content: new OpenRow(), marks: 0 };
      anchor.row = row;
      queueRows.push(row);
    }
    row.content.add(encodedEvent);
    row.marks |= encodedEvent.marks;
    for (let place = 1; place < identifiers.length; place++) {
      this.#link(anchor, this.#meet(identifiers[place] as Identifier), row, encodedEvent.time);
    }
    if (this.#linksMade > madeBefore) this.linking.push({ anchorKey: anchor.key, encodedEvent });
  }

  #meet(identifier: Identifier): Met {
    let met = this.#met.get(identifier);
    if (!met) {
      const key = this.#context.keyOf(identifier);
      met = { identifier, key, row: undefined, isNamed: false, lastLinked: undefined, lastLinkedAt: 0 };
      this.#met.set(identifier, met);
    }
    return met;
  }

  #name(met: Met): void {
    if (!met.isNamed) this.rows.push(nameRow(met));
    met.isNamed = true;
  }

  #link(anchor: Met, other: Met, row: NewRow, time: number): void {
    if (other.lastLinked === anchor && other.lastLinkedAt <= time) return;
    other.lastLinked = anchor;
    other.lastLinkedAt = time;
    if (!this.#isNew(anchor.key, other.key, time)) return;
    this.#name(other);
    row.marks |= Mark.LOOK;
    const ends = anchor.key + other.key;
    if (time < (this.#newLinks.get(ends)?.time ?? Number.POSITIVE_INFINITY))
      this.#newLinks.set(ends, { anchor, other, time, madeIn: row.sequenceId });
  }

  #writeLink(link: Link): void {
    this.rows.push(...rowsOfLink(link, this.#context.coordinator.linkGuard));
    // The anchor's profile is worked out first. The other end needs that too only if it turns out to be someone else's.
    this.items.push(workRequest(link.anchor.key, Mark.CLAIMS, link.other.key));
  }

  #isNew(key: string, otherKey: string, time: number): boolean {
    const { erased } = this.#context;
    // What a purge may take away cannot be remembered as written.
    if (!this.#isExpired && !erased.has(key) && !erased.has(otherKey)) {
      if (!this.#written.add(key, otherKey, time)) return false;
      this.#noted.push([key, otherKey]);
    }
    this.#linksMade++;
    return true;
  }
}
