import type { Config } from "../../core/config/config.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { NONE } from "../../util/groups.ts";
import type { CommitContent } from "../coordination/commits.ts";
import { type Coordinator, unusedKeyIn } from "../coordination/coordinator.ts";
import { rowsOfLink } from "../identity/relink.ts";
import type { Editions } from "../storage/editions.ts";
import type { Erased } from "../storage/erasures.ts";
import { type EncodedEvent, EventDecoder, type Origin } from "../storage/event-encoder.ts";
import { MAX_ROW_EVENTS, OpenRow, weightOf } from "../storage/event-rows.ts";
import { newEventRow } from "../storage/event-table.ts";
import type { LinkCache } from "../storage/link-cache.ts";
import { type End, type Link, nameRow } from "../storage/links.ts";
import { type Clock, type SequenceId, type SequenceIds, subsequentId } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { NewReferences } from "./new-references.ts";

const MAX_ROW_CHARACTERS = 64 * 1024;
/** The cache remembers an entity's name row as a link to this key, which nobody has. */
const ENTITY_NAME = unusedKeyIn(0);

/** What a commit knows of one identifier. Keeping it means that the identifier is hashed only once. */
interface CommitEnd extends End {
  row: NewRow | undefined;
  /** Whether this commit writes its name row. */
  isNamed: boolean;
  /** The links that this commit writes from other identifiers to this one. */
  incoming: Map<CommitEnd, Link> | undefined;
}

export interface CommitParts {
  /** A reload replaces it, so it is read anew each time. */
  readonly config: Config;
  clock: Clock;
  keyOf: KeyOf;
  erased: Erased;
  editions: Editions;
  sequenceIds: SequenceIds;
  coordinator: Coordinator;
}

interface NewRow {
  anchorKey: string;
  sequenceId: SequenceId;
  content: OpenRow;
  origin: Origin;
  names: string[];
}

/** The rows that add some events to their anchors' logs, and the rows of their links and their entities' references. */
export class Commit implements CommitContent {
  readonly sequenceId: SequenceId;
  readonly rows: Mutation[] = [];
  readonly items: WorkItem[] = [];
  readonly vocabulary: string;
  readonly linking: CommitContent["linking"] = [];
  /** How many of the events it holds. Events that name many entities fill it, and the rest need another. */
  taken = 0;
  readonly #parts: CommitParts;
  readonly #linkCache: LinkCache;

  readonly #end = new Map<Identifier, CommitEnd>();
  readonly #newLinks: Link[] = [];
  readonly #references: NewReferences | undefined;
  readonly #decoder = new EventDecoder();
  readonly #keptFrom: number;
  #isExpired = false;
  #hasExpired = false;
  #linksMade = 0;
  readonly #cached: [string, string][] = [];

  constructor(parts: CommitParts, linkCache: LinkCache, encodedEvents: EncodedEvent[]) {
    this.#parts = parts;
    this.#linkCache = linkCache;

    this.#keptFrom = parts.config.retention.keptFrom(parts.clock());
    linkCache.forgetAllIfChanged(this.#keptFrom);
    this.sequenceId = parts.sequenceIds.next();
    this.vocabulary = parts.config.vocabulary.hash;
    const { written } = parts.editions;
    this.#references = written.length > 0 ? new NewReferences(parts, written) : undefined;

    const eventRows: NewRow[] = [];
    for (const encodedEvent of encodedEvents) {
      if (this.#references?.isFull) break;
      this.#add(encodedEvent, eventRows);
      this.taken++;
    }
    // A restore or a migration has every profile recomputed once all its events have been copied.
    const isCopy = eventRows.every(({ origin }) => origin === "copy");
    for (const link of this.#newLinks) {
      this.rows.push(...rowsOfLink(link, parts.coordinator.linkGuard));
      if (isCopy) continue;
      const { anchor, other } = link;
      const isStronger = parts.config.identity.compareKinds(other.identifier, anchor.identifier) > 0;
      this.items.push(
        { type: "link", key: anchor.key, other: other.key, isStronger },
        { type: "link", key: other.key, other: anchor.key, isStronger: false },
      );
    }
    for (const { anchorKey: key, sequenceId, content, origin, names } of eventRows) {
      const weight = weightOf(content.events, content.characters);
      const row = sequenceId === this.sequenceId ? undefined : sequenceId;
      this.rows.push(newEventRow(key, sequenceId, content));
      this.items.push({ type: "events", key, row, origin, weight, names });
    }
    const references = this.#references?.finish(this.sequenceId, {
      isBuilt: false,
      needsName: this.#needsName,
    });
    for (const row of references?.rows ?? []) this.rows.push(row);
    for (const item of references?.items ?? []) this.items.push(item);
  }

  /** Call this if the commit fails. It takes its links out of the cache, so the next event that has them writes them. */
  abandon(): void {
    for (const [key, otherKey] of this.#cached) this.#linkCache.forget(key, otherKey);
  }

  #add(encodedEvent: EncodedEvent, eventRows: NewRow[]): void {
    const { identifiers, origin } = encodedEvent;
    const anchorName = identifiers[0];
    assert(anchorName !== undefined, "every event that is written has an anchor");
    const madeBefore = this.#linksMade;
    const { erased, keyOf, config } = this.#parts;
    if (!erased.isEmpty && erased.drops(keyOf(anchorName), encodedEvent)) return;
    this.#isExpired = encodedEvent.time < this.#keptFrom;
    this.#hasExpired ||= this.#isExpired;
    const anchor = this.#endOf(anchorName);
    let { row } = anchor;
    // The cache remembers an anchor's name row as a link from the anchor to itself. Other identifiers' names are not
    // cached, because such a name is deleted with its last link and so has to be written with every new one.
    if (!row && this.#isNew(anchor.key, anchor.key, 0)) this.#name(anchor);
    if (!row || row.origin !== origin || isFull(row.content)) {
      const sequenceId = row ? subsequentId(this.sequenceId, eventRows.length) : this.sequenceId;
      row = { anchorKey: anchor.key, sequenceId, content: new OpenRow(), origin, names: NONE };
      anchor.row = row;
      eventRows.push(row);
    }
    row.content.add(encodedEvent);
    const name = config.vocabulary.names.has(encodedEvent.name) ? encodedEvent.name : "";
    // `push` would reserve room for 16 more names, and nearly every row has one.
    if (!row.names.includes(name)) row.names = row.names.concat(name);
    for (let index = 1; index < identifiers.length; index++) {
      this.#link(anchor, this.#endOf(identifiers[index] as Identifier), row, encodedEvent.time);
    }
    const namesEntity = this.#references?.add(
      this.#decoder.decode(encodedEvent),
      encodedEvent.encoded.length,
      [anchor.key, row.sequenceId, row.content.events - 1],
      origin,
    );
    if (namesEntity || this.#linksMade > madeBefore)
      this.linking.push({ anchorKey: anchor.key, encodedEvent });
  }

  /**
   * An erasure may delete the name of an entity that it leaves empty, and so may the retirement of an edition. So each
   * of those makes the cached names too late to count.
   */
  readonly #needsName = (id: string): boolean => {
    if (this.#hasExpired) return true;
    const { erased, editions } = this.#parts;
    const isNew = this.#linkCache.add(id, ENTITY_NAME, -erased.count - editions.changes);
    if (isNew) this.#cached.push([id, ENTITY_NAME]);
    return isNew;
  };

  #endOf(identifier: Identifier): CommitEnd {
    let end = this.#end.get(identifier);
    if (!end) {
      const key = this.#parts.keyOf(identifier);
      end = { identifier, key, row: undefined, isNamed: false, incoming: undefined };
      this.#end.set(identifier, end);
    }
    return end;
  }

  #name(end: CommitEnd): void {
    if (!end.isNamed) this.rows.push(nameRow(end));
    end.isNamed = true;
  }

  /** A link is written with its earliest time. It counts as history only if no live event of this commit makes it too. */
  #link(anchor: CommitEnd, other: CommitEnd, { origin, sequenceId }: NewRow, time: number): void {
    const known = other.incoming?.get(anchor);
    if (known && origin === "live") known.isHistory = false;
    if ((known && known.time <= time) || !this.#isNew(anchor.key, other.key, time)) return;
    if (known) return void Object.assign(known, { time, madeIn: sequenceId });
    const link: Link = { anchor, other, time, madeIn: sequenceId, isHistory: origin !== "live" };
    other.incoming ??= new Map();
    other.incoming.set(anchor, link);
    this.#newLinks.push(link);
    this.#name(other);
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

function isFull({ events, characters }: OpenRow): boolean {
  return events === MAX_ROW_EVENTS || characters > MAX_ROW_CHARACTERS;
}
