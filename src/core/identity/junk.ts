import type { Json } from "../json.ts";

const MAX_CHARACTERS = 256;
const UNREADABLE = /[\p{Cc}\p{Cs}\uFFFD]/u;
/** Matches nearly every real value, but no value that needs trimming or is junk by its form. */
const PLAIN = /^[A-Za-z1-9][!-~]{0,255}$/;
const BLANK = /^[0-]*$/;
/** A template's placeholder that was never filled in, as tag managers and mail merges leave them. */
const UNFILLED = /^(?:\{\{.*\}\}|\$\{.*\})$/;
const QUOTED = /^(["'`]).*\1$/;

/** What broken tracking code sends for "nobody", and ids that whole ranges of Android phones share. */
const PLACEHOLDERS = [
  ...["-1", "null", "undefined", "nil", "<nil>", "none", "nan", "n/a", "na", "true", "false"],
  ...["anonymous", "anon", "guest", "unknown", "invalid", "id", "distinct_id", "not_authenticated"],
  ...["[object Object]", "[]", "{}", "9774d56d682e549c", "deface", "android"],
  "00000000-0000-4000-a000-000000000000",
  // Databases, dataframes, spreadsheets and analytics tools write these for a missing value.
  ...["\\N", "<NA>", "<null>", "(null)", "(none)", "(not set)", "#N/A"],
];

/** Gives a value's trimmed text, or undefined if it is junk. */
export type Clean = (value: Json | undefined) => string | undefined;

export function junkFilter(typeNames: string[], ignored: string[]): Clean {
  const spellings = typeNames.flatMap((name) => [name, name.replaceAll("_", "")]);
  const junk = new Set([...PLACEHOLDERS, ...spellings, ...ignored].map((text) => text.trim().toLowerCase()));
  const junkShapes = new Set([...junk].map(shapeOf));
  return (value) => {
    if (typeof value !== "string" && typeof value !== "number") return undefined;
    if (typeof value === "string" && PLAIN.test(value) && !junkShapes.has(shapeOf(value))) return value;
    const text = String(value).trim();
    if (isTooLong(text) || UNREADABLE.test(text)) return undefined;
    const bare = QUOTED.test(text) ? text.slice(1, -1) : text;
    return BLANK.test(bare) || UNFILLED.test(bare) || junk.has(bare.toLowerCase()) ? undefined : text;
  };
}

/** What is wrong with a value that `Clean` has refused, as the end of a sentence about it. */
export function whyJunk(value: Json, ignored: string[]): string {
  if (typeof value !== "string" && typeof value !== "number") return "is neither text nor a number";
  const text = String(value).trim();
  if (isTooLong(text)) return `is longer than ${MAX_CHARACTERS} characters`;
  if (UNREADABLE.test(text)) return "has a control character or broken Unicode in it";
  if (UNFILLED.test(text)) return "is a template's placeholder that was never filled in";
  if (ignored.some((each) => each.trim().toLowerCase() === text.toLowerCase()))
    return "is listed in identity.ignore";
  return 'is a junk value, such as "null" or all zeros';
}

/**
 * A number made of the length and the first letter, in either case. Most values share it with no junk value, which
 * saves lower-casing them for a lookup.
 */
function shapeOf(text: string): number {
  return text.length * 128 + ((text.charCodeAt(0) | 32) & 127);
}

function isTooLong(text: string): boolean {
  return (
    text.length > MAX_CHARACTERS && (text.length > 2 * MAX_CHARACTERS || [...text].length > MAX_CHARACTERS)
  );
}
