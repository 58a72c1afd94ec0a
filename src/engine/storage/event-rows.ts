import type { Event } from "../../core/event.ts";
import { type Row, type RowKey, type Store, scanPages } from "../../core/store.ts";
import { decodeEvent, type Encoded, EventEncoder, type Fields, inWhole } from "./event-encoder.ts";
import type { SequenceId } from "./sequence-ids.ts";

/** An anchor's log is its partition of `events`. A row is a JSON list of the events of one commit. */
export function eventRow(anchorKey: string, sequenceId: SequenceId): RowKey {
  return { table: "events", partition: anchorKey, key: sequenceId };
}

export const MAX_ROW_EVENTS = 64;
export const EVENT_PAGE_ROWS = 96;

/** The rows of an anchor's log between two sequence ids, a page at a time. */
export function eventPages(
  store: Store,
  anchorKey: string,
  after: SequenceId,
  before?: SequenceId,
): AsyncGenerator<Row[]> {
  return scanPages(store, { table: "events", partition: anchorKey, after, before }, EVENT_PAGE_ROWS);
}

const CHARACTERS_PER_WEIGHT = 4096;

/** What a row costs to read, in ordinary events. Large ones count for more. */
export function weightOf(events: number, characters: number): number {
  return Math.max(events, Math.floor(characters / CHARACTERS_PER_WEIGHT));
}

export interface StoredEvent {
  event: Event;
  /** The event's index in its row. */
  index: number;
  /** The event's position in the request that brought it. */
  position: number;
}

/** A row while events are added to it. */
export class OpenRow {
  events = 0;
  #text = "";
  /** The last event that was written in full. A short event can be added only if it is based on that one. */
  #basis: string | undefined;

  get characters(): number {
    return this.#text.length;
  }

  /** An event that has been purged leaves null, so that the others keep their offsets. */
  add(event: Encoded | null): void {
    const text = event && (event.like === this.#basis ? event.encoded : inWhole(event));
    this.#text += this.events++ === 0 ? `[${text}` : `,${text}`;
    if (event) this.#basis = event.like ?? event.encoded;
  }

  close(): string {
    return `${this.#text}]`;
  }
}

export function decodeRow(value: string): StoredEvent[] {
  const events: StoredEvent[] = [];
  let event: Event | undefined;
  (JSON.parse(value) as (Fields | null)[]).forEach((fields, index) => {
    if (!fields) return;
    event = decodeEvent(fields, event);
    events.push({ index, position: fields[0], event });
  });
  return events;
}

/** A row's value without the events at these indexes. Undefined if no event is left. */
export function rowWithout(value: string, indexes: number[]): string | undefined {
  const row = new OpenRow();
  const encoder = new EventEncoder();
  for (const { event, position, index } of decodeRow(value)) {
    if (indexes.includes(index)) continue;
    while (row.events < index) row.add(null);
    row.add(encoder.encode(event, position));
  }
  return row.events > 0 ? row.close() : undefined;
}
