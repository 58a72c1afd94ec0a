import type { Context } from "../context.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import { Profiles } from "../profiles/profiles.ts";
import { paced } from "../storage/throttled-store.ts";
import { allPeople } from "./export/profiles.ts";

const TIME_ALLOWED_MS = 3000;

/** For reads that must change nothing, and let others go first. */
export function quietProfiles(context: Context): Profiles {
  return new Profiles(paced(context), { request() {} });
}

/** Visits people in the order of their ids, which are hashes, so those it gets to are a fair sample. */
export async function sampleOf<Item>(
  context: Context,
  size: number,
  signal: AbortSignal,
  visit: (person: NamedPerson) => Promise<Item | undefined>,
): Promise<{ items: Item[]; isEveryone: boolean }> {
  const endsAt = performance.now() + TIME_ALLOWED_MS;
  const items: Item[] = [];
  for await (const people of allPeople(context)) {
    for (const person of people) {
      if (items.length === size || performance.now() > endsAt || signal.aborted)
        return { items, isEveryone: false };
      const item = await visit(person);
      if (item !== undefined) items.push(item);
    }
  }
  return { items, isEveryone: true };
}
