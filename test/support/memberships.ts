import { expect } from "vitest";
import type { Engine } from "../../src/engine/engine.ts";
import type { Entity, Profile } from "../reference/reference.ts";

export async function changesOf({ feed }: Engine) {
  const changes = [];
  for await (const change of feed.read(await feed.cursorAt("oldest"))) changes.push(change);
  return changes;
}

/** The feed forgets after a week. This reads it like `changesOf`, and remembers what earlier calls have read. */
export function feedKeeper() {
  const kept = new Map<string, object>();
  return async (engine: Engine) => {
    for (const change of await changesOf(engine)) kept.set(change.id, change);
    return [...kept.values()];
  };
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

/** With no backlog, the lists, their sizes and the feed must all say what reading every profile and entity does. */
export async function expectTrueLists(
  engine: Engine,
  profiles: Profile[],
  entities: Entity[] = [],
  readFeed = changesOf,
) {
  const expected = {};
  for (const { id, audiences } of profiles)
    for (const name of audiences) expected[name] = [...(expected[name] ?? []), id].sort();
  for (const { type, key, audiences } of entities)
    for (const name of audiences.map((each) => `${type}.${each}`))
      expected[name] = [...(expected[name] ?? []), key].sort();
  const keys = new Map<string, string>();
  for (const { name, size } of await engine.lists.sizes()) {
    const { items } = await engine.lists.members(name, { limit: 1000 });
    for (const { id, entityId } of items) if (entityId) keys.set(entityId, id);
    const ids = items.map(({ id }) => id);
    // Entities are listed in the order of their ids, and not of their keys.
    expect([size, items[0]?.entityId ? ids.sort() : ids], name).toEqual([
      expected[name]?.length ?? 0,
      expected[name] ?? [],
    ]);
  }
  const changes = await readFeed(engine);
  const byKey = changes.map((change) => ({ ...change, profile: keys.get(change.profile) ?? change.profile }));
  expect(replay(byKey)).toEqual(expected);
  expect(new Set(changes.map(({ id }) => id)).size).toBe(changes.length);
  return changes;
}
