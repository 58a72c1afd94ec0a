import type { Config } from "../../core/config/config.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import type { CommitContent } from "../coordination/commits.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { rowsOfLink } from "../identity/relink.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { OpenRow, weightOf } from "../storage/event-rows.ts";
import { newEventRow } from "../storage/event-table.ts";
import type { LinkCache } from "../storage/link-cache.ts";
import { type End, type Link, nameRow } from "../storage/links.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { Clock, SequenceId, SequenceIds } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { workRequest } from "../storage/work-item.ts";

const MAX_ROW_EVENTS = 64;
const MAX_ROW_CHARACTERS = 64 * 1024;

/** What a commit knows of one identifier. Keeping it means that the identifier is hashed only once. */
interface CommitEnd extends End {
  row: NewRow | undefined;
  /** Whether this commit writes its name row. */
  isNamed: boolean;
  /** The anchor that it was last seen with, and the time of that event. */
  lastLinked: CommitEnd | undefined;
  lastLinkedAt: number;
}

export interface CommitParts {
  /** A reload replaces it, so it is read anew each time. */
  readonly config: Config;
  clock: Clock;
  keyOf: KeyOf;
  erased: Erased;
  sequenceIds: SequenceIds;
  coordinator: Coordinator;
}

interface NewRow {
  anchorKey: string;
  sequenceId: SequenceId;
  content: OpenRow;
  marks: Marks;
}

/** The rows that add some events to their anchors' logs, and the rows of the links that those events make. */
export class Commit implements CommitContent {
  readonly sequenceId: SequenceId;
  readonly rows: Mutation[] = [];
  readonly items: WorkItem[] = [];
  readonly linking: CommitContent["linking"] = [];
  readonly #parts: CommitParts;
  readonly #linkCache: LinkCache;

  readonly #end = new Map<Identifier, CommitEnd>();
  /** The links to write, by the keys of their two ends. Each has the earliest time that this commit has for it. */
  readonly #newLinks = new Map<string, Link>();
  readonly #keptFrom: number;
  #isExpired = false;
  #linksMade = 0;
  readonly #cached: [string, string][] = [];

  constructor(
    parts: CommitParts,
    linkCache: LinkCache,

    encodedEvents: EncodedEvent[],
  ) {
    this.#parts = parts;
    this.#linkCache = linkCache;

    this.#keptFrom = parts.config.retention.keptFrom(parts.clock());
    linkCache.forgetAllIfChanged(this.#keptFrom);
    this.sequenceId = parts.sequenceIds.next();

    const eventRows: NewRow[] = [];
    for (const encodedEvent of encodedEvents) this.#add(encodedEvent, eventRows);
    for (const link of this.#newLinks.values()) this.#writeLink(link);
    for (const { anchorKey, sequenceId, content, marks } of eventRows) {
      const weight = weightOf(content.events, content.characters);
      this.rows.push(newEventRow(anchorKey, sequenceId, content));
      this.items.push({
        key: anchorKey,
        weight,
        marks,
        detail: sequenceId === this.sequenceId ? undefined : sequenceId,
      });
    }
  }

  /** Call this if the commit fails. It takes its links out of the cache, so the next event that has them writes them. */
  abandon(): void {
    for (const [key, otherKey] of this.#cached) this.#linkCache.forget(key, otherKey);
  }

  #add(encodedEvent: EncodedEvent, eventRows: NewRow[]): void {
    const { identifiers } = encodedEvent;
    const anchorName = identifiers[0];
    assert(anchorName !== undefined, "every event that is written has an anchor");
    const madeBefore = this.#linksMade;
    const { erased, keyOf } = this.#parts;
    if (!erased.isEmpty && erased.drops(keyOf(anchorName), encodedEvent)) return;
    this.#isExpired = encodedEvent.time < this.#keptFrom;
    const anchor = this.#endOf(anchorName);
    let { row } = anchor;
    // The cache remembers an anchor's name row as a link from the anchor to itself. Other identifiers' names are not
    // cached, because such a name is deleted with its last link and so has to be written with every new one.
    if (!row && this.#isNew(anchor.key, anchor.key, 0)) this.#name(anchor);
    if (!row || row.content.events === MAX_ROW_EVENTS || row.content.characters > MAX_ROW_CHARACTERS) {
      const sequenceId = row ? this.#parts.sequenceIds.next() : this.sequenceId;
      row = { anchorKey: anchor.key, sequenceId, content: new OpenRow(), marks: 0 };
      anchor.row = row;
      eventRows.push(row);
    }
    row.content.add(encodedEvent);
    row.marks |= encodedEvent.marks;
    for (let index = 1; index < identifiers.length; index++) {
      this.#link(anchor, this.#endOf(identifiers[index] as Identifier), row, encodedEvent.time);
    }
    if (this.#linksMade > madeBefore) this.linking.push({ anchorKey: anchor.key, encodedEvent });
  }

  #endOf(identifier: Identifier): CommitEnd {
    let end = this.#end.get(identifier);
    if (!end) {
      const key = this.#parts.keyOf(identifier);
      end = { identifier, key, row: undefined, isNamed: false, lastLinked: undefined, lastLinkedAt: 0 };
      this.#end.set(identifier, end);
    }
    return end;
  }

  #name(end: CommitEnd): void {
    if (!end.isNamed) this.rows.push(nameRow(end));
    end.isNamed = true;
  }

  #link(anchor: CommitEnd, other: CommitEnd, row: NewRow, time: number): void {
    if (other.lastLinked === anchor && other.lastLinkedAt <= time) return;
    other.lastLinked = anchor;
    other.lastLinkedAt = time;
    if (!this.#isNew(anchor.key, other.key, time)) return;
    this.#name(other);
    row.marks |= Mark.RECOMPUTE;
    const ends = anchor.key + other.key;
    if (time < (this.#newLinks.get(ends)?.time ?? Number.POSITIVE_INFINITY))
      this.#newLinks.set(ends, { anchor, other, time, madeIn: row.sequenceId });
  }

  #writeLink(link: Link): void {
    this.rows.push(...rowsOfLink(link, this.#parts.coordinator.linkGuard));
    // The anchor's profile is recomputed first. The other end needs its own recompute only if it is in another profile.
    this.items.push(workRequest(link.anchor.key, Mark.CLAIMS, link.other.key));
  }

  #isNew(key: string, otherKey: string, time: number): boolean {
    const { erased } = this.#parts;
    // A purge may delete the rows of an expired event or an erased key, so those are never cached as written.
    if (!this.#isExpired && !erased.has(key) && !erased.has(otherKey)) {
      if (!this.#linkCache.add(key, otherKey, time)) return false;
      this.#cached.push([key, otherKey]);
    }
    this.#linksMade++;
    return true;
  }
}
