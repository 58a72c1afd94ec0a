import type { Json } from "../../core/json.ts";
import { type Column, textOf } from "./columns.ts";
import type { Lines } from "./download.ts";
import type { Content } from "./output.ts";

/** Spreadsheets skip leading white space, and some take the full-width signs too. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-\d+(?:\.\d+)?(?:e[+-]?\d+)?$/;
/** Where the comma is the decimal mark, a spreadsheet starts a cell at a semicolon. */
const NEEDS_QUOTES = /^$|[",;\t\r\n]/;

export async function* csvOf(columns: Column[], lines: Lines): Content {
  yield rowOf(columns.map(({ name }) => name));
  for await (const some of lines) {
    const records: Json[] = some.map((line) => JSON.parse(line));
    yield records.map((record) => rowOf(columns.map(({ read }) => read(record)))).join("");
  }
}

function rowOf(values: Json[]): string {
  return `${values.map(cellOf).join(",")}\n`;
}

function cellOf(value: Json): string {
  if (value === null) return "";
  const text = textOf(value);
  const inert = FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
