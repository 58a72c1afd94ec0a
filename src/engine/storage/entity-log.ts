import type { Mutation, Row, RowKey, Store } from "../../core/store.ts";
import { groupsWeighing, joined } from "../../util/groups.ts";
import { Entry, type EventOffset, type Log, SLICE_WEIGHT, type Slice, sequenceIdOf } from "./event-log.ts";
import { decodeRow, eventPages, eventRow, type StoredEvent } from "./event-rows.ts";
import { decodeReferences, type Reference, type ReferenceRow, referenceRow } from "./references.ts";
import { type SequenceId, timeOfSequenceId } from "./sequence-ids.ts";

export interface StoredReferences extends ReferenceRow {
  sequenceId: SequenceId;
}

/** One entity's events under one edition of its type. A reference whose event has been deleted gives nothing. */
export class EntityLog implements Log {
  readonly #store: Store;
  readonly #id: string;
  readonly #edition: string | undefined;

  constructor(store: Store, id: string, edition: string | undefined) {
    this.#store = store;
    this.#id = id;
    this.#edition = edition;
  }

  async *read(after: SequenceId, before?: SequenceId): AsyncGenerator<Slice> {
    let isFirst = true;
    for await (const page of this.pages(after, before)) {
      for (const rows of groupsWeighing(this.#own(page), SLICE_WEIGHT, ({ weight }) => weight)) {
        if (!isFirst) await new Promise(setImmediate);
        isFirst = false;
        const size = rows.reduce((total, { weight }) => total + weight, 0);
        yield {
          entries: joined(await entriesOf(this.#store, rows)),
          size,
          through: rows.at(-1)?.sequenceId ?? after,
        };
      }
    }
  }

  async entriesAt(offsets: EventOffset[]): Promise<Map<EventOffset, Entry>> {
    const wanted = new Set(offsets);
    const sequenceIds = [...new Set(offsets.map(sequenceIdOf))];
    const values = await this.#store.get(sequenceIds.map((sequenceId) => eventRow(this.#id, sequenceId)));
    const rows = sequenceIds.flatMap((key, index) =>
      values[index] ? storedOf({ key, value: values[index] }) : [],
    );
    for (const row of rows)
      row.references = row.references.map((each, index) =>
        wanted.has(`${row.sequenceId}.${index}`) ? each : null,
      );
    const entries = joined(await entriesOf(this.#store, this.#own(rows)));
    return new Map(entries.map((entry) => [entry.offset, entry]));
  }

  /** The rows of every edition, a page at a time. */
  async *pages(after: SequenceId = "", before?: SequenceId): AsyncGenerator<StoredReferences[]> {
    for await (const rows of eventPages(this.#store, this.#id, after, before)) yield rows.map(storedOf);
  }

  /** A mutation that keeps only some of a row's references. */
  keeping(row: StoredReferences, isKept: (index: number) => boolean): Mutation {
    const references = row.references.map((each, index) => (isKept(index) ? each : null));
    return { ...referenceRow(this.#id, row.sequenceId, { ...row, references }), isRewrite: true };
  }

  #own(rows: StoredReferences[]): StoredReferences[] {
    return rows.filter(({ edition }) => edition === this.#edition);
  }
}

export function storedOf({ key, value }: Row): StoredReferences {
  return { sequenceId: key, ...decodeReferences(value) };
}

/** Each row's events. */
export async function entriesOf(store: Store, rows: StoredReferences[]): Promise<Entry[][]> {
  return rows.map(await follow(store, rows));
}

/**
 * Fetches the rows of events that these rows refer to, and resolves to a function that gives one row's events. They are
 * parsed only then, since events that wait in memory for their turn cost the garbage collector dearly.
 */
export async function follow(
  store: Store,
  rows: StoredReferences[],
): Promise<(row: StoredReferences) => Entry[]> {
  const places = new Map<string, number>();
  const sources: RowKey[] = [];
  for (const { references } of rows) {
    for (const each of references)
      if (each && !places.has(nameOf(each)))
        places.set(nameOf(each), sources.push(eventRow(each[0], each[1])) - 1);
  }
  const values = sources.length > 0 ? await store.get(sources) : [];
  return ({ edition, key, isBuilt, references, sequenceId }) => {
    const entries: Entry[] = [];
    const decoded = new Map<number, StoredEvent[]>();
    for (const [index, reference] of references.entries()) {
      if (!reference) continue;
      const place = places.get(nameOf(reference)) as number;
      const source = decoded.get(place) ?? decodeRow(values[place] ?? "[]");
      decoded.set(place, source);
      const { event, position = 0 } = source.find((each) => each.index === reference[2]) ?? {};
      if (!event) continue;
      event.entityKey = key;
      if (isBuilt) event.importedAt = timeOfSequenceId(sequenceId);
      const entry = new Entry({ event, position, index }, sequenceId, reference[0], edition);
      entry.isBuilt = isBuilt;
      entries.push(entry);
    }
    return entries;
  };
}

function nameOf([anchorKey, sequenceId]: Reference): string {
  return anchorKey + sequenceId;
}
