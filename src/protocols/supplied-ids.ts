import type { Json, JsonObject } from "../core/json.ts";

/** Adds what a protocol found for one identifier type to an event's `ids`. */
export function supply(ids: JsonObject, type: string, value: Json | undefined): void {
  if (value === undefined || value === null || value === "") return;
  const known = ids[type];
  if (known === value) return;
  // In `ids` a list means several identifiers, so a list that was sent is wrapped to stay one junk value.
  if (known === undefined) ids[type] = Array.isArray(value) ? [value] : value;
  else if (Array.isArray(known)) known.push(value);
  else ids[type] = [known, value];
}
