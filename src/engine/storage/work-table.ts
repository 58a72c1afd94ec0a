import { type Mutation, type Range, type Row, type Store, scanAll, scanPages } from "../../core/store.ts";
import type { SequenceId } from "./sequence-ids.ts";
import { Trimmer } from "./trimmer.ts";
import type { EventsItem, WorkEntry, WorkItem } from "./work-item.ts";

const CURSORS: Range = { table: "meta", partition: "cursors" };
const PAGE_ROWS = 64;

/** How far a consumer has finished a shard's log. It is empty if the consumer has never saved a cursor there. */
export type Cursors = (consumer: string, shard: number) => SequenceId;

/** Both bounds are exclusive. */
export interface WorkRange {
  shard: number;
  after: SequenceId;
  before?: SequenceId | undefined;
}

/** Most items are about a row whose events have one name. Stored together, they take about half the bytes. */
interface AlikeItems extends Pick<EventsItem, "origin" | "names"> {
  keys: string[];
  weights: number[];
}

interface StoredEntry extends Omit<WorkEntry, "sequenceId"> {
  alike?: AlikeItems[];
}

/** A row of the work log. It is parsed only when it is asked for, since a consumer often meets a row twice. */
export class WorkRow {
  readonly sequenceId: SequenceId;
  readonly #value: string;

  constructor({ key, value }: Row) {
    this.sequenceId = key;
    this.#value = value;
  }

  entry(): WorkEntry {
    const { alike = [], items: rest, vocabulary, linking }: StoredEntry = JSON.parse(this.#value);
    const items: WorkItem[] = [];
    for (const { origin, names, keys, weights } of alike)
      for (const [index, key] of keys.entries())
        items.push({ type: "events", key, origin, weight: weights[index] as number, names });
    return { sequenceId: this.sequenceId, items: items.concat(rest), vocabulary, linking };
  }
}

/** The `work` table, in which each shard has a log of entries, and the cursors of the consumers that read it. */
export class WorkTable {
  readonly #store: Store;
  readonly #trimmer: Trimmer;

  constructor(store: Store) {
    this.#store = store;
    this.#trimmer = new Trimmer(store);
  }

  /** The first `limit` rows of each range, in one request. */
  async firstRows(ranges: WorkRange[], limit: number): Promise<WorkRow[][]> {
    const pages = await this.#store.scan(
      ranges.map(({ shard, after, before }) => ({ ...workOf(shard), after, before, limit })),
    );
    return pages.map((rows) => rows.map((row) => new WorkRow(row)));
  }

  async *pages({ shard, after, before }: WorkRange): AsyncGenerator<WorkRow[]> {
    for await (const rows of scanPages(this.#store, { ...workOf(shard), after, before }, PAGE_ROWS))
      yield rows.map((row) => new WorkRow(row));
  }

  dropBefore(shard: number, before: SequenceId): Promise<void> {
    return this.#trimmer.trim(workOf(shard), before);
  }

  async cursors(): Promise<Cursors> {
    const saved = new Map((await scanAll(this.#store, CURSORS)).map(({ key, value }) => [key, value]));
    return (consumer, shard) => saved.get(cursorKey(consumer, shard)) ?? "";
  }

  /** Reads only some cursors, so that a worker's reads do not grow with the size of the cluster. */
  async cursorsOf(consumers: string[], shards: number[]): Promise<Cursors> {
    const keys = consumers.flatMap((consumer) => shards.map((shard) => cursorKey(consumer, shard)));
    const values = await this.#store.get(keys.map((key) => ({ ...CURSORS, key })));
    return (consumer, shard) => values[keys.indexOf(cursorKey(consumer, shard))] ?? "";
  }

  saveCursors(consumer: string, cursors: { shard: number; through: SequenceId }[]): Promise<void> {
    return this.#store.write(
      cursors.map(({ shard, through }) => ({ ...CURSORS, key: cursorKey(consumer, shard), value: through })),
    );
  }
}

export function workRow(shard: number, { sequenceId, items, vocabulary, linking }: WorkEntry): Mutation {
  const alike = new Map<string, AlikeItems>();
  const rest: WorkItem[] = [];
  for (const item of items) {
    if (item.type !== "events" || item.row !== undefined || item.names.length !== 1) {
      rest.push(item);
      continue;
    }
    const { key, origin, names, weight } = item;
    const name = origin + names[0];
    const group = alike.get(name) ?? { origin, names, keys: [], weights: [] };
    if (group.keys.push(key) === 1) alike.set(name, group);
    group.weights.push(weight);
  }
  const stored: StoredEntry = { alike: [...alike.values()], items: rest, vocabulary, linking };
  return { ...workOf(shard), key: sequenceId, value: JSON.stringify(stored) };
}

function workOf(shard: number): Range {
  return { table: "work", partition: String(shard) };
}

function cursorKey(consumer: string, shard: number): string {
  return `${consumer} ${shard}`;
}
