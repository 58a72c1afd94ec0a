import { type PartitionRow, type Range, type RowKey, TABLES, type Table } from "../core/store.ts";

// Key encoding for the stores that keep all tables in one sorted range of keys: LevelDB and Bigtable.

const TABLE_LETTERS: Record<Table, string> = {
  events: "e",
  links: "l",
  meta: "m",
  nodes: "n",
  rollups: "r",
  seen: "s",
  work: "w",
  rejected: "x",
  published: "p",
  members: "b",
  timers: "t",
  changes: "c",
  firings: "f",
  deliveries: "d",
  failures: "u",
  erasures: "z",
  audit: "a",
};

const TABLES_BY_LETTER = new Map(TABLES.map((table) => [TABLE_LETTERS[table], table]));

export interface Bounds {
  gte: string;
  lt: string;
}

export function flatKey({ table, partition, key }: RowKey): string {
  return `${TABLE_LETTERS[table]}${partition}\0${key}`;
}

export function tableOfLetter(letter: string): Table {
  return TABLES_BY_LETTER.get(letter) as Table;
}

export function rowAt(flat: string, value: string): PartitionRow {
  const end = flat.indexOf("\0");
  return { partition: flat.slice(1, end), key: flat.slice(end + 1), value };
}

export function boundsOf({ table, partition, after, before }: Range): Bounds {
  const name = TABLE_LETTERS[table] + partition;
  return {
    gte: after === undefined ? `${name}\0` : `${name}\0${after}\0`,
    lt: before === undefined ? `${name}\x01` : `${name}\0${before}`,
  };
}

/** The bounds of a whole table, or of its rows after the flat key `after`. */
export function tableBounds(table: Table, after?: string): Bounds {
  return {
    gte: after === undefined ? TABLE_LETTERS[table] : `${after}\0`,
    lt: `${TABLE_LETTERS[table]}\x7f`,
  };
}
