// The building blocks of query schemas. A parameter arrives as text, and its schema gives the value that it means.
import { z } from "zod";
import { quote } from "../core/errors.ts";
import { isoTimeOrNull, parseTimestamp } from "../core/timestamp.ts";

const DEFAULT_PAGE_ITEMS = 100;
const MAX_PAGE_ITEMS = 1000;

/** Every page cursor starts with this, so that a mangled one is refused instead of giving the wrong page. */
const CURSOR_PREFIX = "before:";

/** A parameter whose text `convert` turns into a value. If it returns null, the request fails with `complaint`. */
export function converted<Value>(
  convert: (text: string) => Value | null,
  complaint: (text: string) => string,
): z.ZodType<Value, string> {
  return z.string().transform((text, context) => {
    const value = convert(text);
    if (value !== null) return value;
    context.addIssue(complaint(text));
    return z.NEVER;
  });
}

/** A page size from 1 to `max`. An empty parameter means `ifEmpty`, and is refused without that. */
export function limitUpTo(max: number, ifEmpty: number | null = null): z.ZodType<number, string> {
  return converted(
    (text) => {
      if (text === "") return ifEmpty;
      return /^[1-9]\d*$/.test(text) && Number(text) <= max ? Number(text) : null;
    },
    (text) => `limit is a whole number from 1 to ${max}, not ${quote(text)}.`,
  ).meta({ type: "integer", minimum: 1, maximum: max });
}

export const limit = limitUpTo(MAX_PAGE_ITEMS).default(DEFAULT_PAGE_ITEMS);

/** Turns the engine's position in a list into the `next` of a page. */
export function encodeCursor(position: string | undefined): string | null {
  return position === undefined ? null : Buffer.from(CURSOR_PREFIX + position).toString("base64url");
}

/** The parameter `name`, which takes what `encodeCursor` gave. An empty one asks for the first page. */
export function pageCursor(name: string): z.ZodOptional<z.ZodType<string | undefined, string>> {
  return converted(
    (cursor) => {
      if (cursor === "") return undefined;
      const text = Buffer.from(cursor, "base64url").toString();
      return text.startsWith(CURSOR_PREFIX) ? text.slice(CURSOR_PREFIX.length) : null;
    },
    () => `${name} is not the "next" of an earlier page.`,
  )
    .optional()
    .describe("The `next` of the page before");
}

export function notATime(name: string): (text: string) => string {
  return (text) => `${name} is not a time: ${quote(text)}. Write ISO 8601, such as 2026-01-31T09:00:00Z.`;
}

export const at = converted((text) => {
  // The + of a time zone arrives as a space unless it was encoded.
  const time = parseTimestamp(text.replace(/(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$/, "$1+$2"));
  return time !== undefined && isoTimeOrNull(time) !== null ? time : null;
}, notATime("at"))
  .optional()
  .describe("Read as of this ISO 8601 time");

const BAD_VERSION = 'version is not the "version" of a preview.';

export const version = z
  .string(BAD_VERSION)
  .regex(/^[\w-]{1,64}$/, BAD_VERSION)
  .optional()
  .describe("The `version` of the preview. If the identifiers have changed since, nothing is done.");

export const pageQuery = z.object({ limit, cursor: pageCursor("cursor") });
export const atQuery = z.object({ at });
