/** Splits a list into as few groups of at most `size` as possible, all about as long. */
export function groupsOf<Item>(items: Item[], size: number): Item[][] {
  const count = Math.ceil(items.length / size);
  const edge = (group: number): number => Math.floor((group * items.length) / count);
  return Array.from({ length: count }, (_, group) => items.slice(edge(group), edge(group + 1)));
}

/** `Promise.all` with at most `size` under way at once, and none left running after a failure. */
export async function mapInGroups<Item, Result>(
  items: Item[],
  size: number,
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const group of groupsOf(items, size)) {
    for (const outcome of await Promise.allSettled(group.map(work))) {
      if (outcome.status === "rejected") throw outcome.reason;
      results.push(outcome.value);
    }
  }
  return results;
}
