import { isEntityId } from "../../core/entities/ids.ts";
import type { Event } from "../../core/event.ts";
import { type Mutation, type PartitionRow, type Store, scanOne } from "../../core/store.ts";
import { EntityLog, follow, storedOf } from "./entity-log.ts";
import { type Entry, EventLog, entriesIn } from "./event-log.ts";
import { decodeRow, eventPages, eventRow, type OpenRow, rowWithout, type StoredEvent } from "./event-rows.ts";
import type { SequenceId } from "./sequence-ids.ts";

export interface EventRowAddress {
  anchorKey: string;
  sequenceId: SequenceId;
}

export function addressOf({ anchorKey, sequenceId }: EventRowAddress): EventRowAddress {
  return { anchorKey, sequenceId };
}

/** The events that one commit added to one anchor. They are parsed only when they are asked for. */
export class EventRow implements EventRowAddress {
  readonly anchorKey: string;
  readonly sequenceId: SequenceId;
  readonly #value: string;

  constructor(anchorKey: string, sequenceId: SequenceId, value: string) {
    this.anchorKey = anchorKey;
    this.sequenceId = sequenceId;
    this.#value = value;
  }

  /** Wraps a row in the form in which the store, or a backup, holds it. */
  static fromDump({ partition, key, value }: PartitionRow): EventRow {
    return new EventRow(partition, key, value);
  }

  get characters(): number {
    return this.#value.length;
  }

  events(): StoredEvent[] {
    return decodeRow(this.#value);
  }

  /** The same events, each with its sort key and its offset in the anchor's log. */
  entries(): Entry[] {
    return entriesIn(this.anchorKey, { key: this.sequenceId, value: this.#value });
  }

  /** Searches the row without parsing it. False means that none of its events has this id. */
  mayHaveId(id: Event["id"]): boolean {
    return this.#value.includes(JSON.stringify(id));
  }

  /** Searches the row without parsing it. False means that none of its events has this name. */
  mayHaveName(name: Event["event"]): boolean {
    return this.#value.includes(`,${JSON.stringify(name)},`);
  }

  /** Searches the row without parsing it, ignoring case. The text must be in lower case, and escaped as in JSON. */
  mayContain(text: string): boolean {
    return this.#value.toLowerCase().includes(text);
  }

  /** A mutation that takes out the events at these indexes. The other events keep their offsets. */
  without(indexes: number[]): Mutation {
    const value = rowWithout(this.#value, indexes);
    return { ...eventRow(this.anchorKey, this.sequenceId), value, isRewrite: true };
  }
}

export function newEventRow(anchorKey: string, sequenceId: SequenceId, content: OpenRow): Mutation {
  return { table: "events", partition: anchorKey, key: sequenceId, value: content.close() };
}

/** The other rows hold entities' references, which can be made again. */
export function holdsEvents({ partition }: PartitionRow): boolean {
  return !isEntityId(partition);
}

/** The `events` table. Each anchor has a partition, which is its event log. */
export class EventTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  logOf(anchorKey: string): EventLog {
    return new EventLog(this.#store, anchorKey);
  }

  entityLogOf(id: string, edition: string | undefined): EntityLog {
    return new EntityLog(this.#store, id, edition);
  }

  /** For each row of an anchor or an entity, a function that gives its events. `editionOf` says which references count. */
  async entriesAt(
    addresses: EventRowAddress[],
    editionOf: (id: string) => string | undefined,
  ): Promise<(() => Entry[])[]> {
    const values = await this.#store.get(
      addresses.map(({ anchorKey, sequenceId }) => eventRow(anchorKey, sequenceId)),
    );
    const referring = addresses.map(({ anchorKey, sequenceId }, index) => {
      const value = isEntityId(anchorKey) ? values[index] : undefined;
      const row = value === undefined ? undefined : storedOf({ key: sequenceId, value });
      return row && row.edition === editionOf(anchorKey) ? row : undefined;
    });
    const referredBy = await follow(
      this.#store,
      referring.filter((row) => row !== undefined),
    );
    return addresses.map(({ anchorKey, sequenceId: key }, index) => () => {
      const row = referring[index];
      if (isEntityId(anchorKey)) return row ? referredBy(row) : [];
      return entriesIn(anchorKey, { key, value: values[index] ?? "[]" });
    });
  }

  /** A row that is missing, because it was purged or its commit failed, comes back with no events. */
  async rowsAt(addresses: EventRowAddress[]): Promise<EventRow[]> {
    const values = await this.#store.get(
      addresses.map(({ anchorKey, sequenceId }) => eventRow(anchorKey, sequenceId)),
    );
    return addresses.map(
      ({ anchorKey, sequenceId }, index) => new EventRow(anchorKey, sequenceId, values[index] ?? "[]"),
    );
  }

  /** An anchor's rows between two sequence ids, a page at a time. Both bounds are exclusive. */
  async *pages(anchorKey: string, after: SequenceId = "", before?: SequenceId): AsyncGenerator<EventRow[]> {
    for await (const rows of eventPages(this.#store, anchorKey, after, before))
      yield rows.map(({ key, value }) => new EventRow(anchorKey, key, value));
  }

  /** The first rows of each of these anchors, in one call to the store. */
  async firstRows(anchorKeys: string[], limit: number): Promise<EventRow[][]> {
    const logs = await this.#store.scan(
      anchorKeys.map((partition) => ({ table: "events", partition, limit })),
    );
    return logs.map((rows, index) =>
      rows.map(({ key, value }) => new EventRow(anchorKeys[index] as string, key, value)),
    );
  }

  async hasAny(anchorKey: string): Promise<boolean> {
    return (await scanOne(this.#store, { table: "events", partition: anchorKey, limit: 1 })).length > 0;
  }

  async isEmpty(): Promise<boolean> {
    for await (const rows of this.#store.walk("events")) if (rows.length > 0) return false;
    return true;
  }

  /** Every row of events, a page at a time. An anchor's rows come together and in order, but may span pages. */
  async *walk(): AsyncGenerator<EventRow[]> {
    for await (const rows of this.#store.walk("events"))
      yield rows.filter(holdsEvents).map(EventRow.fromDump);
  }
}
