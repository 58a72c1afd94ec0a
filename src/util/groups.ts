/** An empty list that objects which are kept in great numbers can share. Nothing may be added to it. */
export const NONE = Object.freeze([]) as never[];

/** Splits a list into as few groups of at most `size` as possible, all about as long. */
export function groupsOf<Item>(items: Item[], size: number): Item[][] {
  const count = Math.ceil(items.length / size);
  const edge = (group: number): number => Math.floor((group * items.length) / count);
  return Array.from({ length: count }, (_, group) => items.slice(edge(group), edge(group + 1)));
}

/** Splits a list, in order, into groups that weigh at most `limit`. A heavier item is a group of its own. */
export function groupsWeighing<Item>(
  items: Item[],
  limit: number,
  weightOf: (item: Item) => number,
): Item[][] {
  const groups: Item[][] = [];
  let weight = Number.POSITIVE_INFINITY;
  for (const item of items) {
    const own = weightOf(item);
    if (weight + own > limit) {
      groups.push([]);
      weight = 0;
    }
    groups.at(-1)?.push(item);
    weight += own;
  }
  return groups;
}

/** As `flat`, which is many times slower. */
export function joined<Item>(lists: Item[][]): Item[] {
  const items: Item[] = [];
  for (const list of lists) for (const item of list) items.push(item);
  return items;
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** `Promise.all` with at most `size` under way at once. After a failure none is begun, or left running. */
export async function mapAtMost<Item, Result>(
  items: Item[],
  size: number,
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  let next = 0;
  const workThrough = async (): Promise<void> => {
    try {
      while (next < items.length && failures.length === 0) {
        const index = next++;
        results[index] = await work(items[index] as Item);
      }
    } catch (error) {
      failures.push(error);
    }
  };
  const lanes: Promise<void>[] = [];
  while (lanes.length < size && next < items.length && failures.length === 0) lanes.push(workThrough());
  for (const lane of lanes) await lane;
  if (failures.length > 0) throw failures[0];
  return results;
}

export function without<Item>(items: Item[], unwanted: Item[]): Item[] {
  if (items.length === 0 || unwanted.length === 0) return items;
  const set = new Set(unwanted);
  return items.filter((item) => !set.has(item));
}

export function eitherOnly<Item>(a: Item[], b: Item[]): Item[] {
  return [...without(a, b), ...without(b, a)];
}
