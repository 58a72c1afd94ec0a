import { field, isObject, type Json, valueKey } from "../../core/json.ts";
import { parseTimestamp } from "../../core/timestamp.ts";
import type { RecordFormat } from "../../protocols/file-rows.ts";
import { parseSentJson } from "../../protocols/sent-json.ts";
import type { TextRecord } from "./lines.ts";
import type { Row, Source } from "./source.ts";

/** This many characters, starting at the `messageId`, tell nearly every record from the others. */
const LIKENESS_CHARACTERS = 120;

/** A file of whole records: Segment's JSON, or Snowplow's TSV or JSON. Each call of `records` reads it again. */
export function recordSource(records: () => AsyncIterable<TextRecord[]>, format: RecordFormat): Source {
  async function* rows(): AsyncGenerator<Row[]> {
    for await (const found of records()) {
      yield found.map(({ line, text }) =>
        format === "segment" ? segmentRow(line, text) : { line, record: text, content: text, events: 1 },
      );
    }
  }
  return {
    format,
    rows,
    async survey(onRow) {
      for await (const found of rows())
        for (const { content, likeness = content } of found) onRow([likeness]);
    },
  };
}

/**
 * A record is parsed only if it is likely to need an id made from its content, which must not depend on spacing or on
 * the order of keys.
 */
function segmentRow(line: number, record: string): Row {
  const idPlace = record.indexOf('"messageId"');
  const needsParsing = idPlace < 0 || record.includes('"batch"');
  const message = needsParsing ? parsed(record) : undefined;
  const batch = field(message, "batch");
  const events = Array.isArray(batch) ? batch.length : 1;
  return {
    line,
    record,
    events,
    content: message === undefined ? record.trim() : contentOf(message, record),
    likeness:
      message === undefined && idPlace >= 0
        ? record.slice(idPlace, idPlace + LIKENESS_CHARACTERS).trim()
        : undefined,
  };
}

function parsed(record: string): Json | undefined {
  try {
    return parseSentJson(record);
  } catch {
    // The server rejects it, with the cause.
    return undefined;
  }
}

function contentOf(message: Json, record: string): string {
  try {
    const timestamp = parseTimestamp(field(message, "timestamp"));
    return valueKey(isObject(message) && timestamp !== undefined ? { ...message, timestamp } : message);
  } catch {
    // The record nests too deeply for the stack. The server will reject it.
    return record;
  }
}
