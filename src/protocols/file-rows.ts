import type { Arrival, Draft } from "../core/event.ts";
import { LAST_POSITION } from "../core/sort-key.ts";
import { parseRecordJson, type RecordOrigin, unreadable } from "./record.ts";
import { BadRequest, checkBatchSize } from "./request.ts";
import { segmentRecord } from "./segment-record.ts";
import { warehouseRecord } from "./snowplow-enriched.ts";

// The format in which `import` sends a file's records. Each line has a position, an id made from the record's
// content, and the record, with tabs between.

export const RECORD_FORMATS = ["segment", "snowplow"] as const;
export type RecordFormat = (typeof RECORD_FORMATS)[number];

const PIECE_BYTES = 2 ** 18;
const NEWLINE = 10;
const ROW_START = /^(\d{1,11})\t([\w-]{1,64})\t/;

export function encodeFileRow(position: number, contentId: string, record: string): string {
  return `${position}\t${contentId}\t${record}\n`;
}

/** A body cut between lines, so that one piece can be stored while the next is read. */
export function piecesOf(body: Buffer): { bytes: Uint8Array; firstRow: number }[] {
  const pieces: { bytes: Uint8Array; firstRow: number }[] = [];
  for (let [start, end, rows] = [0, 0, 0]; start < body.length; start = end) {
    const firstRow = rows;
    for (; end < Math.min(start + PIECE_BYTES, body.length); rows++)
      end = body.indexOf(NEWLINE, end) + 1 || body.length;
    // The piece is a copy, because sending a view to another thread would send the whole body.
    pieces.push({ bytes: new Uint8Array(body.subarray(start, end)), firstRow });
    checkBatchSize(rows, 0);
  }
  return pieces;
}

/** `sources` maps write keys to source names. Throws `BadRequest`. */
export function fileArrivals(
  body: string,
  format: RecordFormat,
  now: number,
  sources: Map<string, string> | undefined,
): Arrival[] {
  const lines = body.split("\n");
  if (lines.at(-1) === "") lines.pop();
  checkBatchSize(lines.length, 0);
  const arrivals: Arrival[] = [];
  for (const [row, line] of lines.entries()) {
    const [start, digits, contentId = ""] = ROW_START.exec(line) ?? [];
    const position = Number(digits);
    if (start === undefined || position > LAST_POSITION)
      throw new BadRequest(`Line ${row + 1} is not a position, an id and a record, with tabs between.`);
    const origin = { now, position, contentId: () => contentId };
    for (const [index, { raw, read }] of arrivalsIn(
      line.slice(start.length),
      format,
      origin,
      sources,
    ).entries())
      arrivals.push({ raw, row, position: position + index, read: () => asHistory(read()) });
    checkBatchSize(arrivals.length, 0);
  }
  return arrivals;
}

function arrivalsIn(
  text: string,
  format: RecordFormat,
  origin: RecordOrigin,
  sources: Map<string, string> | undefined,
): Arrival[] {
  if (format === "snowplow") return [warehouseRecord(text, origin)];
  try {
    return segmentRecord(parseRecordJson(text), origin, sources);
  } catch (error) {
    return [unreadable(text, error)];
  }
}

function asHistory(draft: Draft): Draft {
  draft.isHistory = true;
  return draft;
}
