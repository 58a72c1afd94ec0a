import { BadEvent } from "../core/errors.ts";
import type { Json } from "../core/json.ts";

const MAX_DEPTH = 32;
const MAX_EVENT_BYTES = 512 * 2 ** 10;
/** Upper bounds on the size in JSON of one character, even if it is escaped, and of a number with its punctuation. */
const MOST_BYTES_PER_CHARACTER = 6;
const MOST_BYTES_PER_SCALAR = 32;

/** `\d` is repeated because V8 then skips ahead. With `\d{16}` the search takes seven times as long. */
const SIXTEEN_DIGITS = new RegExp("\\d".repeat(16));
const MAY_HOLD_LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** The closing quotation mark is optional, so that a string which never ends is scanned only once. */
const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"?|NaN|-?Infinity/gs;

/** With no more lists and objects than this, even the deepest nesting parses in a few milliseconds. */
const MAX_UNSCANNED_BRACKETS = 2 ** 16;
/** Anything nested this deeply is over `MAX_DEPTH` within its event, whatever envelope the event is in. */
const CUT_DEPTH = MAX_DEPTH + 8;

/**
 * `JSON.parse`, with two exceptions. An integer too large for a double becomes text, digit for digit.
 * `NaN` and `Infinity`, which Python writes though JSON has neither, become null.
 */
export function parseSentJson(sent: string): Json {
  const text = hasManyBrackets(sent) ? cutDeepParts(sent) : sent;
  try {
    return parseKeepingDigits(text);
  } catch (error) {
    if (!text.includes("NaN") && !text.includes("Infinity")) throw error;
    return parseKeepingDigits(
      text.replace(STRING_OR_NON_FINITE, (token) => (token.startsWith('"') ? token : "null")),
    );
  }
}

function parseKeepingDigits(text: string): Json {
  const parsed: Json = JSON.parse(text);
  if (!SIXTEEN_DIGITS.test(text) || !MAY_HOLD_LONG_INTEGER.test(text)) return parsed;
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
  return quoted.length === text.length ? parsed : JSON.parse(quoted);
}

function hasManyBrackets(text: string): boolean {
  if (text.length <= MAX_UNSCANNED_BRACKETS) return false;
  let count = 0;
  for (const bracket of "[{")
    for (let place = text.indexOf(bracket); place >= 0; place = text.indexOf(bracket, place + 1))
      if (++count > MAX_UNSCANNED_BRACKETS) return true;
  return false;
}

/**
 * Empties the parts that are nested far too deeply, which would take seconds to parse. The event that held them is
 * still too deep and is rejected, and the rest of the batch is unaffected.
 */
function cutDeepParts(text: string): string {
  let kept = "";
  let keptFrom = 0;
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === "\\" ? 1 : 0;
    else if ((character === "[" || character === "{") && ++depth === CUT_DEPTH)
      kept += text.slice(keptFrom, index + 1);
    else if ((character === "]" || character === "}") && depth-- === CUT_DEPTH) keptFrom = index;
  }
  return depth >= CUT_DEPTH ? kept : kept + text.slice(keptFrom);
}

/** Refuses an event that is nested too deeply or is too large. */
export function checkEventSize(event: Json): void {
  if (mostBytes(event, 1) > MAX_EVENT_BYTES && Buffer.byteLength(JSON.stringify(event)) > MAX_EVENT_BYTES) {
    throw new BadEvent("The event is over 512 KB.");
  }
}

/** An upper bound on the size as JSON, far cheaper than measuring it. */
function mostBytes(value: Json | undefined, depth: number): number {
  if (typeof value === "string") return value.length * MOST_BYTES_PER_CHARACTER + MOST_BYTES_PER_SCALAR;
  let bytes = MOST_BYTES_PER_SCALAR;
  if (typeof value !== "object" || value === null) return bytes;
  if (depth > MAX_DEPTH) throw new BadEvent(`The event nests deeper than ${MAX_DEPTH} levels.`);
  if (Array.isArray(value)) {
    for (const item of value) bytes += mostBytes(item, depth + 1);
  } else {
    for (const key in value)
      bytes += key.length * MOST_BYTES_PER_CHARACTER + mostBytes(value[key], depth + 1);
  }
  return bytes;
}
