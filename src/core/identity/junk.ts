import type { Json } from "../json.ts";

const MAX_CHARACTERS = 256;
const UNREADABLE = /[\p{Cc}\p{Cs}\uFFFD]/u;
const BLANK = /^[0-]*$/;
const QUOTED = /^(["'`]).*\1$/;

/** What broken tracking code sends for "nobody", and ids that whole ranges of Android phones share. */
const PLACEHOLDERS = [
  ...["-1", "null", "undefined", "nil", "<nil>", "none", "nan", "n/a", "na", "true", "false"],
  ...["anonymous", "anon", "guest", "unknown", "invalid", "id", "distinct_id", "not_authenticated"],
  ...["[object Object]", "[]", "{}", "9774d56d682e549c", "deface", "android"],
  "00000000-0000-4000-a000-000000000000",
];

/** Gives a value's trimmed text, or undefined if it is junk. */
export type Clean = (value: Json | undefined) => string | undefined;

export function junkFilter(typeNames: string[], ignored: string[]): Clean {
  const spellings = typeNames.flatMap((name) => [name, name.replaceAll("_", "")]);
  const junk = new Set([...PLACEHOLDERS, ...spellings, ...ignored].map((text) => text.trim().toLowerCase()));
  const junkLengths = new Set([...junk].map((text) => text.length));
  return (value) => {
    if (typeof value !== "string" && typeof value !== "number") return undefined;
    const text = String(value).trim();
    if (isTooLong(text) || UNREADABLE.test(text)) return undefined;
    const bare = QUOTED.test(text) ? text.slice(1, -1) : text;
    return BLANK.test(bare) || (junkLengths.has(bare.length) && junk.has(bare.toLowerCase()))
      ? undefined
      : text;
  };
}

function isTooLong(text: string): boolean {
  return (
    text.length > MAX_CHARACTERS && (text.length > 2 * MAX_CHARACTERS || [...text].length > MAX_CHARACTERS)
  );
}
