import { Readable } from "node:stream";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { quote, suggest, UserError } from "../../core/errors.ts";
import { MAX_BODY_BYTES } from "../../protocols/request.ts";
import { printable } from "../terminal.ts";
import type { Input } from "./input.ts";
import { linesOf } from "./lines.ts";
import type { BadRow } from "./source.ts";
import { textOf } from "./written-cell.ts";

const DELIMITERS = [",", ";", "\t", "|"];
const ROWS_AT_A_TIME = 256;
const MAX_HEADER_LINES = 20;

export interface Header {
  line: number;
  delimiter: string;
  names: string[];
  /** The names of the columns by which the header was found. */
  sought: string[];
  /** The index of the last sought column. That column holds times or, in a file without times, identifiers. */
  lastSoughtIndex: number;
}

/** A row's cells, and the text that they were read from. */
interface Parsed {
  record: string[];
  raw: string;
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

/** The index of the column with this name, or -1. An exact match is preferred to a loose one. */
export function indexOfName(names: string[], wanted: string): number {
  return names.includes(wanted) ? names.indexOf(wanted) : names.map(looseName).indexOf(looseName(wanted));
}

/** The first line that names all these columns, which also shows the delimiter. What is above it is a title. */
export function findHeader(opening: string[], columns: string[]): Header | undefined {
  return possibleHeaders(opening, columns).find(({ names }) => countNamed(names, columns) === columns.length);
}

export function noHeader(input: Input, opening: string[], columns: string[]): UserError {
  const [likeliest] = possibleHeaders(opening, columns).sort(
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
    for await (const parsed of parser as AsyncIterable<Parsed>) {
      if (hasStrayQuote(parsed)) throw neverClosed(input, line);
      const cells = parsed.record.map(textOf);
      if (isHeader(cells, header)) checkSameColumns(input, { line, cells }, header);
      else if (cells.some(Boolean)) rows.push(fitted({ line, cells }, header));
      line++;
      for (const cell of parsed.record) if (cell.includes("\n")) line += cell.split("\n").length - 1;
      if (rows.length < ROWS_AT_A_TIME) continue;
      yield rows;
      rows = [];
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The parser reads ahead of `line`, and drops the rows in between when it fails, so its own count of lines is
    // used.
    const linesOfRow = String(error.raw).slice(0, -1).split("\n").length;
    throw neverClosed(input, header.line + Number(error.lines) - linesOfRow);
  } finally {
    text.destroy();
  }
  yield rows;
}

/**
 * A stray quotation mark is tolerated within a line. But a cell of several lines must be quoted properly, since
 * otherwise it has probably swallowed the rows after it.
 */
function hasStrayQuote({ record, raw }: Parsed): boolean {
  return record.some((cell) => {
    if (!cell.includes("\n")) return false;
    // The parser leaves the marks on a cell that is padded after them.
    const text = cell.replace(/^"(.*)"[ \t]+$/s, "$1");
    return !raw.includes(`"${text.replaceAll('"', '""')}"`);
  });
}

function neverClosed(input: Input, line: number): UserError {
  return new UserError(`${input.name}: a quotation mark at or after line ${line} is never closed.`);
}

function isHeader(cells: string[], { names, sought, lastSoughtIndex }: Header): boolean {
  const cell = cells[lastSoughtIndex] ?? "";
  // Comparing names is slow, and most rows show at once that they have a time, a number or an email address.
  if (/^\d+(?:[-/.:]\d|$)|\w@/.test(cell) || countNamed(cells, sought) < sought.length) return false;
  // One name proves little, as "email" is a value in many columns.
  return sought.length > 1 || indexOfName(names, cell) >= 0;
}

function checkSameColumns(input: Input, { line, cells }: TableRow, header: Header): void {
  const spell = (names: string[]): string => names.map(looseName).join("\n").trimEnd();
  if (spell(cells) === spell(header.names)) return;
  throw new UserError(
    `${input.name}: line ${line} is a second header, whose columns or their order differ from line ${header.line}. ` +
      "Split the file there, and import both parts.",
  );
}

/**
 * The file's text from the header on. The title above it is not CSV, and may hold a stray quotation mark. Byte-order
 * marks are removed from every line, since files that were joined keep theirs.
 */
async function* textFrom(input: Input, firstLine: number): AsyncGenerator<string> {
  let toSkip = firstLine - 1;
  for await (const lines of linesOf(input)) {
    if (lines.length > toSkip)
      yield `${lines
        .slice(toSkip)
        .join("\n")
        .replace(/^\uFEFF/gm, "")}\n`;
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

function possibleHeaders(opening: string[], sought: string[]): Header[] {
  return opening.flatMap((first, index) => {
    // A quoted name may go on in the next lines.
    const text = first.includes('"') ? opening.slice(index, index + MAX_HEADER_LINES).join("\n") : first;
    return DELIMITERS.flatMap((delimiter) => {
      const options = { ...optionsFor(delimiter), skip_records_with_error: true, to: 1 };
      const [parsed] = parseAll(text, options) as unknown as Parsed[];
      if (!parsed || hasStrayQuote(parsed)) return [];
      const names = parsed.record.map((cell) => textOf(cell).replace(/\s*\n\s*/g, " "));
      return [
        {
          line: index + 1,
          delimiter,
          names,
          sought,
          lastSoughtIndex: indexOfName(names, sought.at(-1) ?? ""),
        },
      ];
    });
  });
}

function countNamed(names: string[], columns: string[]): number {
  return columns.filter((column) => indexOfName(names, column) >= 0).length;
}

function optionsFor(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: "\n",
    ltrim: delimiter !== "\t",
    raw: true,
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: 2 * MAX_BODY_BYTES,
  };
}
