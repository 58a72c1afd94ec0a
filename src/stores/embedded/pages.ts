import type { Range, Row, Table } from "../../core/store.ts";
import { boundsOf } from "../flat-keys.ts";
import { compareKeys, decodeEntries, encodeEntry, isRow } from "./entries.ts";

// A row of LevelDB costs far more than its bytes do, and a scan costs far more than a point read. So in the tables
// below, many rows share one row of LevelDB:
// - A page holds a run of a partition's rows. It is stored under the flat key of the last of them.
// - The head holds the rows after the last page, and lists the last pages. It is stored right after them.
// A small partition is only a head, and an empty one is nothing at all.

export const PAGED_TABLES: ReadonlySet<Table> = new Set(["events", "links", "work"]);

export interface Head {
  /** The keys of the partition's last pages, in order. */
  pageKeys: string[];
  /** False if the partition may have earlier pages, which only a scan of LevelDB can find. */
  listsAllPages: boolean;
  rows: Row[];
}

export const EMPTY_HEAD: Head = { pageKeys: [], listsAllPages: true, rows: [] };

// The first character of a stored value says what it is.
const PAGE = "\x01";
const HEAD_OF_ALL_PAGES = "\x02";
const HEAD_OF_LAST_PAGES = "\x03";

/** The first key after all of the partition's flat keys. */
export function headKey({ table, partition }: Range): string {
  return boundsOf({ table, partition }).lt;
}

/** Whether the head lists every page that can hold a row after `key`. Undefined stands for the partition's start. */
export function listsPagesAfter({ pageKeys, listsAllPages }: Head, key: string | undefined): boolean {
  const [first] = pageKeys;
  return listsAllPages || (key !== undefined && first !== undefined && compareKeys(key, first) >= 0);
}

export function encodePage(rows: Row[]): string {
  return PAGE + encodeRows(rows);
}

/** Store format 3 gave each row a LevelDB row of its own, with no mark. Such a row is a page of one. */
export function decodePage(key: string, text: string): Row[] {
  return text[0] === PAGE ? (decodeEntries(text, 1) as Row[]) : [{ key, value: text }];
}

/** Undefined for an empty partition. The pages are listed as entries with no value. */
export function encodeHead({ pageKeys, listsAllPages, rows }: Head): string | undefined {
  if (pageKeys.length === 0 && rows.length === 0) return undefined;
  let text = listsAllPages ? HEAD_OF_ALL_PAGES : HEAD_OF_LAST_PAGES;
  for (const key of pageKeys) text += encodeEntry(key, undefined);
  return text + encodeRows(rows);
}

export function decodeHead(text: string): Head {
  const head: Head = { pageKeys: [], listsAllPages: text[0] === HEAD_OF_ALL_PAGES, rows: [] };
  for (const entry of decodeEntries(text, 1)) {
    if (isRow(entry)) head.rows.push(entry);
    else head.pageKeys.push(entry.key);
  }
  return head;
}

/** The partition and the rows of a page or a head, as a scan of LevelDB finds it. */
export function decodeStored(flat: string, text: string): { partition: string; rows: Row[] } {
  const end = flat.indexOf("\0");
  return end < 0
    ? { partition: flat.slice(1, -1), rows: decodeHead(text).rows }
    : { partition: flat.slice(1, end), rows: decodePage(flat.slice(end + 1), text) };
}

function encodeRows(rows: Row[]): string {
  let text = "";
  for (const { key, value } of rows) text += encodeEntry(key, value);
  return text;
}
