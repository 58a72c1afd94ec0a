import { Readable } from "node:stream";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { quote, suggest, UserError } from "../../core/errors.ts";
import { MAX_BODY_BYTES } from "../../protocols/request.ts";
import { printable } from "../terminal.ts";
import type { Input } from "./input.ts";
import { LINE_END, linesOf } from "./lines.ts";
import type { BadRow } from "./source.ts";

const DELIMITERS = [",", ";", "\t", "|"];
const ROWS_AT_A_TIME = 256;

export interface Header {
  line: number;
  delimiter: string;
  names: string[];
}

export interface TableRow {
  line: number;
  /** Trimmed. */
  cells: string[];
}

/** The same for `Order ID`, `order_id` and `orderId`. */
export function looseName(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_-]/g, "");
}

/** -1 if there is none. The exact spelling wins. */
export function indexOfName(names: string[], wanted: string): number {
  return names.includes(wanted) ? names.indexOf(wanted) : names.map(looseName).indexOf(looseName(wanted));
}

/** The first line that names all these columns, which also shows the delimiter. What is above it is a title. */
export function findHeader(opening: string[], columns: string[]): Header | undefined {
  return possibleHeaders(opening).find(({ names }) => countNamed(names, columns) === columns.length);
}

export function noHeader(input: Input, opening: string[], columns: string[]): UserError {
  const [likeliest] = possibleHeaders(opening).sort(
    (a, b) => countNamed(b.names, columns) - countNamed(a.names, columns) || b.names.length - a.names.length,
  );
  if (!likeliest) return new UserError(`${input.name} has no header: it is empty.`);
  const names = likeliest.names.filter(Boolean);
  const missing = columns.find((column) => indexOfName(names, column) < 0) as string;
  const hint =
    names.length > 1
      ? suggest(missing, names)
      : "It needs a header, with commas, semicolons, tabs or bars between the columns.";
  return new UserError(printable(`${input.name} has no column ${quote(missing)}. ${hint}`));
}

/** The rows under the header, without empty ones and copies of the header. */
export async function* tableRows(input: Input, header: Header): AsyncGenerator<(TableRow | BadRow)[]> {
  const text = Readable.from(textFrom(input, header.line));
  const parser = text.pipe(parse(optionsFor(header.delimiter)));
  text.on("error", (error) => parser.destroy(error));
  let line = header.line;
  let rows: (TableRow | BadRow)[] = [];
  try {
    for await (const record of parser as AsyncIterable<string[]>) {
      const cells = record.map((cell) => cell.trim());
      const isHeader = header.names.every((name, index) => name === (cells[index] ?? ""));
      if (!isHeader && cells.some(Boolean)) rows.push(fitted({ line, cells }, header));
      line++;
      for (const cell of record) if (cell.includes("\n")) line += cell.split(LINE_END).length - 1;
      if (rows.length < ROWS_AT_A_TIME) continue;
      yield rows;
      rows = [];
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new UserError(`${input.name}: a quotation mark at or after line ${line} is never closed.`);
  } finally {
    text.destroy();
  }
  yield rows;
}

/** A title is not CSV, and may hold a stray quotation mark. */
async function* textFrom(input: Input, firstLine: number): AsyncGenerator<string> {
  let toSkip = firstLine - 1;
  for await (const lines of linesOf(input)) {
    if (lines.length > toSkip) yield `${lines.slice(toSkip).join("\n")}\n`;
    toSkip = Math.max(0, toSkip - lines.length);
  }
}

/** Some programs leave out a row's last cells if they are empty, so only too many is a fault. */
function fitted(row: TableRow, { names, delimiter }: Header): TableRow | BadRow {
  const { line, cells } = row;
  if (cells.length <= names.length || !cells.slice(names.length).some(Boolean)) return row;
  const reason = `The row has ${cells.length} cells, and the header ${names.length}. Quote any cell that holds ${quote(delimiter)}.`;
  return { line, reason };
}

function possibleHeaders(opening: string[]): Header[] {
  return opening.flatMap((text, index) =>
    DELIMITERS.flatMap((delimiter) => {
      const [cells] = parseAll(text, { ...optionsFor(delimiter), skip_records_with_error: true });
      return cells ? [{ line: index + 1, delimiter, names: cells.map((cell) => cell.trim()) }] : [];
    }),
  );
}

function countNamed(names: string[], columns: string[]): number {
  return columns.filter((column) => indexOfName(names, column) >= 0).length;
}

function optionsFor(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: "\n",
    ltrim: delimiter !== "\t",
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: 2 * MAX_BODY_BYTES,
  };
}
