/**
 * A set of event names as a bit mask. Names can share a bit, so the set may seem to hold names that were never added.
 */
export type NameBits = number;

export const NAME_BITS = 20;
export const ALL_NAMES: NameBits = 2 ** NAME_BITS - 1;

const HASHED_CHARACTERS = 40;

/**
 * Views are most of all events, so no other name shares their bit. `identify` has its own too, since every trait
 * reads it.
 */
const OWN_BITS = new Map([
  ["page", 1],
  ["page_ping", 1],
  ["screen", 1],
  ["identify", 2],
]);
const FIRST_SHARED_BIT = 2;

export function nameBit(name: string): NameBits {
  const own = OWN_BITS.get(name);
  if (own) return own;
  let hash = name.length;
  for (let index = Math.min(name.length, HASHED_CHARACTERS) - 1; index >= 0; index--)
    hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return 1 << (FIRST_SHARED_BIT + ((hash >>> 0) % (NAME_BITS - FIRST_SHARED_BIT)));
}

export function countOfBits(names: NameBits): number {
  return names.toString(2).replaceAll("0", "").length;
}

/** Undefined stands for every name. */
export function nameBits(names: string | string[] | undefined): NameBits {
  return names === undefined ? ALL_NAMES : [names].flat().reduce((bits, name) => bits | nameBit(name), 0);
}
