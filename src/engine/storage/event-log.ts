import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Event } from "../../core/event.ts";
import { shortHash } from "../../core/measure.ts";
import { type SortKey, sortKeyOf } from "../../core/sort-key.ts";
import type { Row, Store } from "../../core/store.ts";
import { decodeRow, EVENT_PAGE_ROWS, eventRow, type StoredEvent, weightOf } from "./event-rows.ts";
import type { SequenceId } from "./sequence-ids.ts";

/** A slice of this weight takes about a millisecond to read. Other requests run between slices. */
export const SLICE_WEIGHT = 96;
const MAX_TAGS = 1000;
const MAX_TAGGED_CHARACTERS = 200;

/** Where an event is in its anchor's log: the row's sequence id, a dot, and the event's index in the row. */
export type EventOffset = string;

/** One copy of an event in an anchor's log. */
export class Entry {
  readonly event: Event;
  readonly order: SortKey;
  readonly sequenceId: SequenceId;
  /** The event's index in its row. */
  readonly index: number;
  /** The key under which the event itself is stored. */
  readonly anchorKey: string;
  /** An entity's log has the events of many anchors, so there this tells them apart. It is empty in an anchor's own log. */
  readonly scope: string;
  /** Whether the build of an entity type has put it in the entity's log. */
  isBuilt = false;
  #fingerprint: string | undefined;

  constructor(
    { event, position, index }: StoredEvent,
    sequenceId: SequenceId,
    anchorKey: string,
    edition?: string,
  ) {
    this.anchorKey = anchorKey;
    this.scope = edition === undefined ? "" : edition + anchorKey;
    this.event = event;
    this.order = sortKeyOf(event.time, position, event.id, tagOf(event.event) + anchorKey.slice(0, 8));
    this.sequenceId = sequenceId;
    this.index = index;
  }

  get offset(): EventOffset {
    return `${this.sequenceId}.${this.index}`;
  }

  /** The same for every copy of an event. */
  get fingerprint(): string {
    this.#fingerprint ??= fingerprintOf(this.event, this.scope);
    return this.#fingerprint;
  }
}

export interface Slice {
  entries: Entry[];
  /** The weight of its rows. */
  size: number;
  through: SequenceId;
}

export function fingerprintOf({ id, event }: Pick<Event, "id" | "event">, scope: string = ""): string {
  // The name is hashed as JSON, so that names which differ only in a lone surrogate get different hashes.
  return hash("sha1", scope + JSON.stringify(event) + id, "base64url").slice(0, 20);
}

/** Two events of one anchor are duplicates if this is the same for both. An id never holds a tab. */
export function duplicateKeyOf({ id, event }: Pick<Event, "id" | "event">): string {
  return `${id}\t${event}`;
}

export function sequenceIdOf(offset: EventOffset): SequenceId {
  return offset.slice(0, offset.indexOf("."));
}

/** The events of one anchor or one entity, in the order in which they arrived, including duplicates. */
export interface Log {
  read(after: SequenceId, before?: SequenceId): AsyncGenerator<Slice>;
  /** The entries at these offsets, by offset. The result may hold others too. */
  entriesAt(offsets: EventOffset[]): Promise<Map<EventOffset, Entry>>;
}

export class EventLog implements Log {
  readonly #store: Store;
  readonly #anchorKey: string;

  constructor(store: Store, anchorKey: string) {
    this.#store = store;
    this.#anchorKey = anchorKey;
  }

  async *read(after: SequenceId, before?: SequenceId): AsyncGenerator<Slice> {
    let slice: Slice = { entries: [], size: 0, through: after };
    // This does not use `eventPages`. Most tails are one page, and for those a second generator costs as much as the scan.
    for (let from: SequenceId | undefined = after; from !== undefined; ) {
      const [rows = []]: Row[][] = await this.#store.scan([
        { table: "events", partition: this.#anchorKey, after: from, before, limit: EVENT_PAGE_ROWS },
      ]);
      from = rows[EVENT_PAGE_ROWS - 1]?.key;
      for (const row of rows) {
        if (slice.size >= SLICE_WEIGHT) {
          yield slice;
          await new Promise(setImmediate);
          slice = { entries: [], size: 0, through: after };
        }
        const entries = entriesIn(this.#anchorKey, row);
        slice.entries.push(...entries);
        slice.size += weightOf(entries.length, row.value.length);
        slice.through = row.key;
      }
    }
    if (slice.size > 0) yield slice;
  }

  async entriesAt(offsets: EventOffset[]): Promise<Map<EventOffset, Entry>> {
    const sequenceIds = [...new Set(offsets.map(sequenceIdOf))];
    const values = await this.#store.get(
      sequenceIds.map((sequenceId) => eventRow(this.#anchorKey, sequenceId)),
    );
    const entries = sequenceIds.flatMap((key, index) =>
      entriesIn(this.#anchorKey, { key, value: values[index] ?? "[]" }),
    );
    return new Map(entries.map((entry) => [entry.offset, entry]));
  }
}

export function entriesIn(anchorKey: string, { key: sequenceId, value }: Row): Entry[] {
  return decodeRow(value).map((stored) => new Entry(stored, sequenceId, anchorKey));
}

const tags = new LRUCache<string, string>({ max: MAX_TAGS });

/** A hash of an event's name. A site has few names, so they are remembered. */
function tagOf(name: string): string {
  const known = tags.get(name);
  if (known) return known;
  const tag = shortHash(name).slice(0, 6);

  if (name.length <= MAX_TAGGED_CHARACTERS) tags.set(name, tag);
  return tag;
}
