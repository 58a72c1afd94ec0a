// How the API names an entity.
import { withQuery } from "./http.ts";
import type { Config, EntityName } from "./types.ts";

/** An entity's id stands where a profile's would in many answers. Its UUID has the version 8, and a profile's has 5. */
export function isEntityId(id: string): boolean {
  return /^[\da-f]{8}-[\da-f]{4}-8/i.test(id);
}

/** For an entity's id, `/identifiers` gives `@type:key`. */
export function entityNamedBy(identifier: string | null | undefined): EntityName | undefined {
  const [, type, key] = /^@(\w+):(.*)$/s.exec(identifier ?? "") ?? [];
  return type && key ? { type, key } : undefined;
}

/** The path under `/api`. A browser would resolve the keys `.` and `..`, so they get a space, which the server trims. */
export function entityResource({ type, key }: EntityName): string {
  return `/entities/${encodeURIComponent(type)}/${encodeURIComponent(key.replace(/^\.\.?$/, " $&"))}`;
}

export function entitySearch(value: string): string {
  return withQuery("/entities", { value });
}

/** A type's audiences, under the names that its own expressions use. */
export function audiencesOfType({ audiences }: Pick<Config, "audiences">, type: string): Config["audiences"] {
  return audiences
    .filter(({ entity }) => entity === type)
    .map(({ name, condition }) => ({ name: name.slice(type.length + 1), condition }));
}
