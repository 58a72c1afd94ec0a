import type { NamedPerson } from "../identity/identity-resolver.ts";
import { Profiles } from "../profiles/profiles.ts";
import { throttle } from "../storage/throttled-store.ts";
import type { ExportParts } from "./export/profiles.ts";
import { allPeople } from "./export/profiles.ts";

const TIME_ALLOWED_MS = 3000;

/** A reader of profiles that requests no rollups, and that lets other work go first. */
export function quietProfiles(parts: ExportParts): Profiles {
  return new Profiles(throttle(parts), { request() {} });
}

/** Reads people in the order of their ids. Ids are hashes, so the first ones are a fair sample. */
export async function sampleOf<Item>(
  parts: ExportParts,
  size: number,
  signal: AbortSignal,
  read: (person: NamedPerson) => Promise<Item | undefined>,
): Promise<{ items: Item[]; isEveryone: boolean }> {
  const endsAt = performance.now() + TIME_ALLOWED_MS;
  const items: Item[] = [];
  for await (const people of allPeople(parts)) {
    for (const person of people) {
      if (items.length === size || performance.now() > endsAt || signal.aborted)
        return { items, isEveryone: false };
      const item = await read(person);
      if (item !== undefined) items.push(item);
    }
  }
  return { items, isEveryone: true };
}
