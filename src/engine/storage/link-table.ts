import type { Statement } from "../../core/consent/statements.ts";
import { isPersonKey } from "../../core/entities/ids.ts";
import { type Identifier, typeNameOf } from "../../core/identity/identifier.ts";
import {
  getOne,
  type Mutation,
  type PartitionRow,
  type Range,
  type Store,
  scanAll,
  scanOne,
  scanPages,
} from "../../core/store.ts";
import { NONE } from "../../util/groups.ts";
import {
  type Correction,
  correctionChange,
  correctionRow,
  correctionsAt,
  type Direction,
  type End,
  incomingRemoval,
  incomingRowKey,
  type LinkRow,
  linkRemoval,
  linksAt,
  linksOfType,
  madeNoLaterThan,
  NAME_KEY,
  nameRowKey,
  readLinkRow,
} from "./links.ts";
import type { SequenceId } from "./sequence-ids.ts";
import { decodeStatements, STATEMENTS_KEY } from "./statements.ts";

const PAGE_ROWS = 1000;

/** An identifier's links of one type, in one direction. */
export interface Side {
  key: string;
  type: string;
  direction: Direction;
}

/** A row of any kind, with the key of the identifier whose partition holds it. */
export type WalkedLinkRow =
  { key: string; name: Identifier; link?: undefined } | { key: string; name?: undefined; link: LinkRow };

export interface LinkPartition {
  key: string;
  /** Undefined if no event has carried the identifier. */
  name: Identifier | undefined;
  rows: LinkRow[];
}

/** The `links` table. `links.ts` describes its rows, and makes the mutations that change them. */
export class LinkTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The identifier that a key stands for, if an event has carried it, even if the configuration now ignores it. */
  nameOf(key: string): Promise<Identifier | undefined> {
    return getOne(this.#store, nameRowKey(key));
  }

  namesOf(keys: string[]): Promise<(Identifier | undefined)[]> {
    return this.#store.get(keys.map(nameRowKey));
  }

  /** Reads a partition in one scan. `rows` is undefined if the partition has `limit` rows or more. */
  async readSmall(
    key: string,
    limit: number,
  ): Promise<{ statements: Statement[]; name: Identifier | undefined; rows: LinkRow[] | undefined }> {
    const [first = []] = await this.#store.scan([{ table: "links", partition: key, limit }]);
    let next = 0;
    const take = (rowKey: string): string | undefined =>
      first[next]?.key === rowKey ? first[next++]?.value : undefined;
    const [stated, name] = [take(STATEMENTS_KEY), take(NAME_KEY)];
    const rows = first.length < limit ? first.slice(next).map(readLinkRow) : undefined;
    return { statements: stated === undefined ? NONE : decodeStatements(stated), name, rows };
  }

  /** All of an identifier's corrections and links, a page at a time. */
  pages(key: string): AsyncGenerator<LinkRow[]> {
    return this.#pages(linksAt(key), PAGE_ROWS);
  }

  sidePages({ key, type, direction }: Side, pageRows: number = PAGE_ROWS): AsyncGenerator<LinkRow[]> {
    return this.#pages(linksOfType(key, type, direction), pageRows);
  }

  async firstOfSide({ key, type, direction }: Side, limit: number): Promise<LinkRow[]> {
    return (await scanOne(this.#store, { ...linksOfType(key, type, direction), limit })).map(readLinkRow);
  }

  async corrections(key: string): Promise<LinkRow[]> {
    return (await scanAll(this.#store, correctionsAt(key))).map(readLinkRow);
  }

  /** Whether the identifier has any link or correction. */
  async hasAny(key: string): Promise<boolean> {
    return (await scanOne(this.#store, { ...linksAt(key), limit: 1 })).length > 0;
  }

  /** Whether either end records the correction. */
  async hasCorrection(correction: Correction, a: End, b: End): Promise<boolean> {
    const rows = [
      correctionRow(a.key, correction, b.identifier),
      correctionRow(b.key, correction, a.identifier),
    ];
    return (await this.#store.get(rows)).some((value) => value !== undefined);
  }

  /** For each pair, the row at `key` that records a link from `anchor`, if there is one. */
  async incomingLinks(pairs: { key: string; anchor: Identifier }[]): Promise<(LinkRow | undefined)[]> {
    const values = await this.#store.get(pairs.map(({ key, anchor }) => incomingRowKey(key, anchor)));
    return pairs.map(({ anchor }, index) => {
      const value = values[index];
      return value === undefined ? undefined : readLinkRow({ key: anchor, value });
    });
  }

  /** The mutations that delete one of `identifier`'s links or corrections at its other end, whose key is `otherKey`. */
  async removalsAtOtherEnd(identifier: Identifier, link: LinkRow, otherKey: string): Promise<Mutation[]> {
    if (link.kind === "outgoing") return [incomingRemoval(otherKey, identifier)];
    if (link.kind !== "incoming") return [correctionChange(otherKey, link.kind, identifier, undefined)];
    // Outgoing rows are keyed by time, and there may be several, so they have to be searched for.
    const removals: Mutation[] = [];
    for await (const rows of this.sidePages({
      key: otherKey,
      type: typeNameOf(identifier),
      direction: "outgoing",
    }))
      for (const row of rows) if (row.other === identifier) removals.push(linkRemoval(otherKey, row));
    return removals;
  }

  /** Every identifier that an event has carried, a page at a time. */
  async *walkNames(): AsyncGenerator<End[]> {
    for await (const rows of this.#store.walk("links"))
      yield rows
        .filter(({ key }) => key === NAME_KEY)
        .map(({ partition, value }) => ({ key: partition, identifier: value }));
  }

  /** Every row of people but the statements, a page at a time. An identifier's name comes first, then its corrections, and then its links. */
  async *walk(): AsyncGenerator<WalkedLinkRow[]> {
    for await (const rows of this.#store.walk("links"))
      yield rows
        .filter(({ partition, key }) => key !== STATEMENTS_KEY && isPersonKey(partition))
        .map(linkRowFromDump);
  }

  /** Every partition, some at a time. Each one is held in memory whole, however large it is. */
  async *walkPartitions(): AsyncGenerator<LinkPartition[]> {
    const partitions: LinkPartition[] = [];
    for await (const page of this.walk()) {
      for (const { key, name, link } of page) {
        if (partitions.at(-1)?.key !== key) partitions.push({ key, name, rows: [] });
        if (link) partitions.at(-1)?.rows.push(link);
      }
      // The last partition may go on in the next page.
      yield partitions.splice(0, partitions.length - 1);
    }
    yield partitions;
  }

  async *#pages(range: Range, pageRows: number): AsyncGenerator<LinkRow[]> {
    for await (const rows of scanPages(this.#store, range, pageRows)) yield rows.map(readLinkRow);
  }
}

export function linkRowFromDump(row: PartitionRow): WalkedLinkRow {
  return row.key === NAME_KEY
    ? { key: row.partition, name: row.value }
    : { key: row.partition, link: readLinkRow(row) };
}

/**
 * A mutation that loads a row of a backup. The old store's sequence ids may be ahead of this store's, and an erasure
 * compares the two, so one that is later than `latest` is replaced by it.
 */
export function restoredLinkRow(row: PartitionRow, latest: SequenceId): Mutation {
  return { table: "links", partition: row.partition, ...madeNoLaterThan(row, latest) };
}
