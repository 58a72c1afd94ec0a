import { closest, distance } from "fastest-levenshtein";

/** A failure that the user can mend. Its message is shown as it is, with no stack. */
export class UserError extends Error {}

/** One event cannot be stored. The rest of its batch is unaffected. */
export class BadEvent extends UserError {}

/** Quotes a user's value for a message, cut to a readable length. */
export function quote(value: unknown): string {
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "a list" : "an object";
  if (typeof value !== "string") return String(value);
  return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
}

/** A sentence that offers the likely name for a typo, or else lists the choices. */
export function suggest(typed: string, choices: readonly string[]): string {
  if (choices.length === 0) return "";
  const lower = typed.toLowerCase();
  const nearest = closest(lower, choices);
  if (distance(lower, nearest.toLowerCase()) <= Math.max(2, typed.length / 3)) {
    return `Did you mean "${nearest}"?`;
  }
  return `Use one of: ${choices.join(", ")}.`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An entity type's figures cannot be read yet, since they would be partial. */
export class EntityBuilding extends UserError {
  constructor(type: string) {
    super(`The entity type ${quote(type)} is being built from history. Try again when the backlog is 0.`);
  }
}
