import type { Event } from "../core/event.ts";
import { type Row, type RowKey, type Store, scanPages } from "../core/store.ts";
import type { Stamp } from "./stamps.ts";

/** An anchor's queue is its partition of `events`. A row is a JSON list of the events of one commit. */
export function queueRow(anchorKey: string, stamp: Stamp): RowKey {
  return { table: "events", partition: anchorKey, key: stamp };
}

const PAGE_ROWS = 96;

/** The rows of a queue between two stamps, a page at a time. */
export function queuePages(
  store: Store,
  anchorKey: string,
  after: Stamp,
  before?: Stamp,
): AsyncGenerator<Row[]> {
  return scanPages(store, { table: "events", partition: anchorKey, after, before }, PAGE_ROWS);
}

const CHARACTERS_PER_WEIGHT = 4096;

/** What a row costs to read, in ordinary events. Large ones count for more. */
export function weightOf(events: number, characters: number): number {
  return Math.max(events, Math.floor(characters / CHARACTERS_PER_WEIGHT));
}

export interface StoredEvent {
  event: Event;
  /** In its row. */
  index: number;
  /** In its request. */
  position: number;
}

type Fields = [
  position: number,
  id: Event["id"],
  type: Event["type"],
  event: Event["event"],
  time: Event["time"],
  receivedAt: Event["receivedAt"],
  source: Event["source"],
  ids: Event["ids"],
  properties: Event["properties"],
  traits: Event["traits"],
  context: Event["context"],
  rare?: Pick<Event, "name" | "groupId" | "importedAt" | "askedBy">,
];

/** JSON escapes NUL and lone surrogates, so the text is safe in any store. */
export function encodeEvent(stored: Event, position: number): string {
  const { id, type, event, time, receivedAt, source, ids, properties, traits, context } = stored;
  const { name, groupId, importedAt, askedBy } = stored;
  const fields: Fields = [
    position,
    id,
    type,
    event,
    time,
    receivedAt,
    source,
    ids,
    properties,
    traits,
    context,
  ];
  if ((name ?? groupId ?? importedAt ?? askedBy) !== undefined)
    fields[11] = { name, groupId, importedAt, askedBy };
  return JSON.stringify(fields);
}

export function encodeRow(encodedEvents: string[]): string {
  return `[${encodedEvents.join(",")}]`;
}

/** An event that has been purged from a row leaves null, so that the others keep their places. */
export function decodeRow(value: string): StoredEvent[] {
  const events: StoredEvent[] = [];
  (JSON.parse(value) as (Fields | null)[]).forEach((fields, index) => {
    if (!fields) return;
    const [position, id, type, event, time, receivedAt, source, ids, properties, traits, context, rare] =
      fields;
    events.push({
      index,
      position,
      event: { id, type, event, time, receivedAt, source, ids, properties, traits, context, ...rare },
    });
  });
  return events;
}

/** Undefined if no event is left. */
export function rowWithout(value: string, indexes: number[]): string | undefined {
  const rest = (JSON.parse(value) as (Fields | null)[]).map((fields, index) =>
    indexes.includes(index) ? null : fields,
  );
  return rest.some(Boolean) ? JSON.stringify(rest) : undefined;
}
