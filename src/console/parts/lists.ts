/** In the order of each group's first item. */
export function groupedBy<Item>(items: Item[], keyOf: (item: Item) => string): [string, [Item, ...Item[]]][] {
  return [...Map.groupBy(items, keyOf)] as [string, [Item, ...Item[]]][];
}
