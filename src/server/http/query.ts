import { quote } from "../../core/errors.ts";
import { isoTimeOrNull, parseTimestamp } from "../../core/timestamp.ts";
import type { PageRequest } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";

export const DEFAULT_PAGE_ITEMS = 100;
export const MAX_PAGE_ITEMS = 1000;

/** Marks a cursor as ours, so that a mangled one is refused and does not quietly give the wrong page. */
const CURSOR_MARK = "before:";

/** A route's query, once `refuseUnknownInputs` has let it through. */
export interface WithQuery {
  Querystring: Query;
}

type Query = Partial<Record<string, string>>;

export const PAGE_PARAMETERS = ["limit", "cursor"];

export function readAt({ at }: Query): number | undefined {
  if (at === undefined) return undefined;
  // The + of a zone arrives as a space unless it was encoded.
  const time = parseTimestamp(at.replace(/(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$/, "$1+$2"));
  if (time !== undefined && isoTimeOrNull(time) !== null) return time;
  throw new BadRequest(`at is not a time: ${quote(at)}. Write ISO 8601, such as 2026-01-31T09:00:00Z.`);
}

export function readPage({ limit, cursor }: Query): PageRequest {
  return { limit: readLimit(limit), cursor: cursor ? decodeCursor(cursor) : undefined };
}

export function readLimit(limit: string = String(DEFAULT_PAGE_ITEMS)): number {
  if (/^[1-9]\d*$/.test(limit) && Number(limit) <= MAX_PAGE_ITEMS) return Number(limit);
  throw new BadRequest(`limit is a whole number from 1 to ${MAX_PAGE_ITEMS}, not ${quote(limit)}.`);
}

export function encodeCursor(next: string | undefined): string | null {
  return next === undefined ? null : Buffer.from(CURSOR_MARK + next).toString("base64url");
}

function decodeCursor(cursor: string): string {
  const text = Buffer.from(cursor, "base64url").toString();
  if (text.startsWith(CURSOR_MARK)) return text.slice(CURSOR_MARK.length);
  throw new BadRequest('cursor is not the "next" of an earlier page.');
}
