import { expect } from "vitest";
import type { Engine } from "../../src/engine/engine.ts";
import type { Profile } from "../reference/reference.ts";

export async function changesOf({ feed }: Engine) {
  const changes = [];
  for await (const change of feed.read(await feed.cursorAt("oldest"))) changes.push(change);
  return changes;
}

/** What a consumer of the feed ends up with. It fails unless entries and exits alternate. */
export function replay(changes) {
  const lists = new Map<string, Set<string>>();
  for (const change of changes.filter(({ audience }) => audience !== null)) {
    const members = lists.get(change.audience) ?? new Set();
    expect(members.delete(change.profile), JSON.stringify(change)).toBe(change.type === "exited");
    if (change.type === "entered") members.add(change.profile);
    lists.set(change.audience, members);
  }
  return Object.fromEntries(
    [...lists].filter(([, ids]) => ids.size > 0).map(([name, ids]) => [name, [...ids].sort()]),
  );
}

/** With no backlog, the lists, their sizes and the feed must all say what reading every profile does. */
export async function expectTrueLists(engine: Engine, profiles: Profile[]) {
  const expected = {};
  for (const { id, audiences } of profiles)
    for (const name of audiences) expected[name] = [...(expected[name] ?? []), id].sort();
  for (const { name, size } of await engine.lists.sizes()) {
    const { items } = await engine.lists.members(name, { limit: 1000 });
    expect([size, items.map(({ id }) => id)], name).toEqual([
      expected[name]?.length ?? 0,
      expected[name] ?? [],
    ]);
  }
  const changes = await changesOf(engine);
  expect(replay(changes)).toEqual(expected);
  expect(new Set(changes.map(({ id }) => id)).size).toBe(changes.length);
  return changes;
}
