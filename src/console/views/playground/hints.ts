// A name that no event has is no mistake to the server. It only makes a count 0, so the console points it out.
import { closest, distance } from "fastest-levenshtein";
import type { Entity, Event, Profile } from "../../api/types.ts";
import type { Definition } from "../../parts/definitions.ts";
import { fieldsOf } from "./completion.ts";

const FIELD = /(?<![.\w])(?:traits|properties)\.[a-z_]\w*/gi;
const ENTITY_TRAIT = /(?<![.\w])(?!(?:traits|properties|context|item)\.)\w+\.traits\.[a-z_]\w*/gi;

export interface Seen {
  events: Event[];
  /** Those whom the draft is about, which may be entities. */
  profiles: Pick<Profile, "traits">[];
  entities: Entity[];
}

/** A sentence for each event name, trait or property that the draft brings in, and that nothing seen has. */
export function hintsFor(
  draft: Definition[],
  live: Definition[],
  { events, profiles, entities }: Seen,
  noun = "profile",
): string[] {
  const [wanted, inUse] = [namesIn(draft), namesIn(live)];
  const eventNames = [...inUse.events, ...events.map(({ event }) => event)];
  const fields = [
    ...inUse.fields,
    ...fieldsOf(events, "traits"),
    ...fieldsOf(events, "properties"),
    ...profiles.flatMap(({ traits }) => Object.keys(traits).map((name) => `traits.${name}`)),
  ];
  const entityTraits = [
    ...inUse.entityTraits,
    ...entities.flatMap(({ type, traits }) => Object.keys(traits).map((name) => `${type}.traits.${name}`)),
  ];
  const hints = (names: Set<string>, known: string[], lack: string): string[] =>
    [...names]
      .filter((name) => !known.includes(name))
      .map((name) => `${lack} “${name}”.${guessAt(name, known)}`);
  return [
    ...hints(wanted.events, eventNames, "No recent event is named"),
    ...hints(wanted.fields, fields, `No recent event or sampled ${noun} has`),
    ...hints(wanted.entityTraits, entityTraits, "No sampled entity has"),
  ];
}

function namesIn(definitions: Definition[]): Record<"events" | "fields" | "entityTraits", Set<string>> {
  const names = { events: new Set<string>(), fields: new Set<string>(), entityTraits: new Set<string>() };
  const visit = (value: unknown, option: string): void => {
    if (Array.isArray(value)) for (const item of value) visit(item, option);
    else if (typeof value === "object")
      for (const [key, item] of Object.entries(value ?? {})) visit(item, key);
    else if (["event", "since", "steps"].includes(option)) names.events.add(String(value));
    else {
      for (const [field] of String(value).matchAll(FIELD)) names.fields.add(field);
      for (const [trait] of String(value).matchAll(ENTITY_TRAIT)) names.entityTraits.add(trait);
    }
  };
  for (const { value } of definitions) visit(value, "");
  return names;
}

function guessAt(name: string, known: string[]): string {
  if (known.length === 0) return "";
  const lower = known.map((each) => each.toLowerCase());
  const nearest = closest(name.toLowerCase(), lower);
  const isNear =
    distance(name.toLowerCase(), nearest) <= Math.max(2, name.replace(/^(\w+\.)+/, "").length / 4);
  return isNear ? ` Did you mean “${known[lower.indexOf(nearest)]}”?` : "";
}
