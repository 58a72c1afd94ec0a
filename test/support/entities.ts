import { expect } from "vitest";
import type { Engine } from "../../src/engine/engine.ts";
import type { Reference } from "../reference/reference.ts";

async function allPages(read: (cursor?: string) => Promise<{ items: object[]; next?: string } | undefined>) {
  const items = [];
  for (let page = await read(); page; page = page.next === undefined ? undefined : await read(page.next))
    items.push(...page.items);
  return items;
}

/** Compares these keys of each type that is in force: their figures, and without `at` their timelines and people too. */
export async function expectTrueEntities(
  { config, entities }: Engine,
  reference: Reference,
  keys: Record<string, string[]>,
  now: number,
  at?: number,
) {
  const types = config.definitions.entityTypes;
  expect(types.map(({ name }) => name)).toEqual(Object.keys(reference.config.entities ?? {}));
  for (const type of types) {
    for (const key of keys[type.name]) {
      const about = `${type.name} ${key}`;
      const expected = reference.entity(type.name, key, now, at);
      expect(await entities.read(type, key, at), about).toEqual(expected);
      if (at !== undefined) continue;
      const events = await allPages((cursor) => entities.events(type, key, { limit: 7, cursor }));
      expect(
        events.map(({ id, type, event, time }) => ({ id, type, event, time })),
        `The timeline of ${about}`,
      ).toEqual(reference.eventsOfEntity(type.name, key, now));
      const people = await allPages((cursor) => entities.people(type, key, { limit: 2, cursor }));
      expect(
        people.map(({ id }) => id),
        `The people of ${about}`,
      ).toEqual(reference.peopleOf(type.name, key, now));
    }
  }
}
