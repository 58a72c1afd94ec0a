/**
 * An event's place in a profile's timeline, as a string that sorts by time, then by position in the request, then by
 * id. As a string it takes one comparison in an aggregate, and can be a key in a rollup's trees.
 */
export type SortKey = string;

const TIME_DIGITS = 9;
const POSITION_DIGITS = 4;
/** Positions from this one on, which occur only in files, are written as "z" and more digits. */
const FIRST_LONG_POSITION = 35 * 36 ** (POSITION_DIGITS - 1);
const LONG_POSITION_DIGITS = 7;
export const LAST_POSITION = 36 ** LONG_POSITION_DIGITS - 1;
const LAST_TIME = 36 ** TIME_DIGITS - 1;
const LOW_DIGITS = 5;
const LOW_PART = 36 ** LOW_DIGITS;

export function sortableNumber(value: number, digits: number): string {
  if (value < LOW_PART) return value.toString(36).padStart(digits, "0");
  // V8 spells small integers several times faster than large ones.
  const high = Math.floor(value / LOW_PART);
  return sortableNumber(high, digits - LOW_DIGITS) + sortableNumber(value - high * LOW_PART, LOW_DIGITS);
}

/** `tieBreak` has a fixed length, and differs between events that share everything else. */
export function sortKeyOf(time: number, position: number, id: string, tieBreak: string): SortKey {
  // An id holds no control character, so the tab puts "a" before "a b".
  return `${sortKeyAt(time)}${sortablePosition(position)}${id}\t${tieBreak}`;
}

function sortablePosition(position: number): string {
  return position < FIRST_LONG_POSITION
    ? sortableNumber(position, POSITION_DIGITS)
    : `z${sortableNumber(position, LONG_POSITION_DIGITS)}`;
}

/** Sorts before every event at `time`, and after every earlier one. */
export function sortKeyAt(time: number): SortKey {
  return sortableNumber(Math.min(Math.max(time, 0), LAST_TIME), TIME_DIGITS);
}

/** The sort key of one item of an event's `each` list. */
export function itemSortKey(order: SortKey, index: number): SortKey {
  return order + sortableNumber(index, POSITION_DIGITS);
}

/** Whether two sort keys are of copies of one event, which may differ in time and position. */
export function isSameEvent(a: SortKey, b: SortKey): boolean {
  const idOf = (order: SortKey): string =>
    order.slice(TIME_DIGITS + (order[TIME_DIGITS] === "z" ? 1 + LONG_POSITION_DIGITS : POSITION_DIGITS));
  return idOf(a) === idOf(b);
}

export function timeOf(order: SortKey): number {
  return Number.parseInt(order.slice(0, TIME_DIGITS), 36);
}
