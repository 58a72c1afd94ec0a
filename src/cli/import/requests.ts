import { encodeFileRow } from "../../protocols/file-rows.ts";
import { MAX_BODY_BYTES } from "../../protocols/request.ts";
import type { Occurrences } from "./occurrences.ts";
import type { BadRow, Source } from "./source.ts";

const REQUEST_BYTES = 2 ** 21;
const REQUEST_EVENTS = 5000;

/** One request's worth of a file's rows. */
export interface RowsRequest {
  body: string;
  /** For each line of the body, its line number in the file. */
  lines: number[];
  /** The rows in this part of the file that cannot be sent. */
  bad: BadRow[];
}

export async function* requestsOf(source: Source, occurrences: Occurrences): AsyncGenerator<RowsRequest> {
  let request: RowsRequest = { body: "", lines: [], bad: [] };
  let position = 0;
  let firstPosition = 0;
  let bytes = 0;
  for await (const rows of source.rows()) {
    for (const row of rows) {
      const isGood = "record" in row;
      const text = isGood ? encodeFileRow(position, occurrences.nextId(row), row.record) : "";
      const size = Buffer.byteLength(text);
      const next = position + (isGood ? row.events : 1);
      const isFull = bytes + size > REQUEST_BYTES || next - firstPosition > REQUEST_EVENTS;
      if (isFull) {
        yield request;
        request = { body: "", lines: [], bad: [] };
        firstPosition = position;
        bytes = 0;
      }
      position = next;
      if (!isGood) {
        request.bad.push(row);
      } else if (size > MAX_BODY_BYTES) {
        request.bad.push({ line: row.line, reason: "The record is over 5 MB." });
      } else {
        request.body += text;
        bytes += size;
        request.lines.push(row.line);
      }
    }
  }
  yield request;
}
