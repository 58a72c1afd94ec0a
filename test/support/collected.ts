/** As `Array.fromAsync`, which Node 20 lacks. */
export async function collected<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}
