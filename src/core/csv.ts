import type { Json } from "./json.ts";

/** Spreadsheets skip leading white space, and some take the full-width signs too. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** A spreadsheet that splits on another separator ignores our quotes, and starts a cell or a row in the middle of ours. */
const BEFORE_INNER_FORMULA = /[;\t\r\n](?=(?:"|[^\S\t\r\n])*[=+\-@＝＋－＠])/g;
const NEGATIVE_NUMBER = /^-\d+(?:\.\d+)?(?:e[+-]?\d+)?$/;
/** Where the comma is the decimal mark, a spreadsheet starts a cell at a semicolon. */
const NEEDS_QUOTES = /^$|[",;\t\r\n]/;

/** One line of a CSV file, in which no spreadsheet finds a formula. */
export function csvRowOf(values: Json[]): string {
  return `${values.map(cellOf).join(",")}\n`;
}

export function textOf(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function cellOf(value: Json): string {
  if (value === null) return "";
  const text = textOf(value).replace(BEFORE_INNER_FORMULA, "$&'");
  const inert = FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
