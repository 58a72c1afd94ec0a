import type { Row } from "../../core/store.ts";

// Sorted lists of keys and values, and the text in which pages hold them.

/** In a list of changes, an entry with no value deletes its row. */
export interface Entry {
  key: string;
  value: string | undefined;
}

/** JavaScript and UTF-8 order two strings alike unless both have one of these characters. */
const SORTS_OTHERWISE = /[\ud800-\uffff]/;
const COLON = 58;
const ZERO = 48;

/** Orders keys by their UTF-8 bytes, as LevelDB does. */
export function compareKeys(a: string, b: string): number {
  if (SORTS_OTHERWISE.test(a)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** The index of the first item that passes the test, or the length if none does. All later items must pass too. */
export function firstIndex<Item>(sorted: Item[], passes: (item: Item) => boolean): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(sorted[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The index of the first entry whose key is after `key`. */
export function indexAfter(sorted: Entry[], key: string): number {
  return firstIndex(sorted, (entry) => compareKeys(key, entry.key) < 0);
}

export function entryAt(sorted: Entry[], key: string): Entry | undefined {
  const entry = sorted[indexAfter(sorted, key) - 1];
  return entry?.key === key ? entry : undefined;
}

export function isRow(entry: Entry): entry is Row {
  return entry.value !== undefined;
}

/** Merges two sorted lists. Where both have a key, the newer entry stands. */
export function merged(older: Entry[], newer: Entry[]): Entry[] {
  if (older.length === 0) return newer;
  if (newer.length === 0) return older;
  const result: Entry[] = [];
  let next = 0;
  for (const entry of newer) {
    for (; next < older.length; next++) {
      const order = compareKeys(entry.key, (older[next] as Entry).key);
      if (order < 0) break;
      if (order > 0) result.push(older[next] as Entry);
    }
    result.push(entry);
  }
  for (; next < older.length; next++) result.push(older[next] as Entry);
  return result;
}

/** The rows that are left once the changes are made. Both lists are sorted. */
export function withChanges(rows: Row[], changes: Entry[]): Row[] {
  return merged(rows, changes).filter(isRow);
}

/**
 * An entry as text, such as `3:6:keyvalue`. The first number is the key's length. The second is the value's length
 * plus one, or 0 if there is no value. Unlike JSON, this needs no escapes in values that are JSON themselves.
 */
export function encodeEntry(key: string, value: string | undefined): string {
  return value === undefined ? `${key.length}:0:${key}` : `${key.length}:${value.length + 1}:${key}${value}`;
}

/** Reads the entries that follow one another from `start` to the end of the text. */
export function decodeEntries(text: string, start: number): Entry[] {
  const entries: Entry[] = [];
  let at = start;
  const readNumber = (): number => {
    let number = 0;
    for (let code = text.charCodeAt(at++); code < COLON; code = text.charCodeAt(at++))
      number = number * 10 + code - ZERO;
    return number;
  };
  while (at < text.length) {
    const keyLength = readNumber();
    const valueLength = readNumber() - 1;
    const keyEnd = at + keyLength;
    const key = text.slice(at, keyEnd);
    at = keyEnd + Math.max(valueLength, 0);
    entries.push({ key, value: valueLength < 0 ? undefined : text.slice(keyEnd, at) });
  }
  return entries;
}
