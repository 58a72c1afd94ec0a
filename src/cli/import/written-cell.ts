/** How an export keeps a spreadsheet from reading `007` as a number. */
const TEXT_FORMULA = /^="([^"]*)"$/;
/** `#N/A`, `#REF!`, `#DIV/0!` and the like, in any language; `####` is a column too narrow. */
const ERROR_VALUE = /^(?:#(?:N\/[ABD]|NV|Н\/Д|GETTING_DATA|[¡¿]?[\p{L}/]+0?[!?]|#+)|Err:\d{3})$/u;
/** How an export keeps a spreadsheet from reading a cell as a number or a formula. `'90s` and `'1'` are text. */
const TEXT_APOSTROPHE = /^'(?=\s*[-=+@＝＋－＠]|\d{3}|[\d.,/-]+$)(?!.*'$)/s;
/** What databases, dataframes and analytics tools write for no value. The case matters: Null and Nan are names. */
const NULL_MARKERS = new Set([
  ...["\\N", "\\\\N", "NULL", "null", "<null>", "<NULL>", "(null)", "(NULL)", "[NULL]", "[null]"],
  ...["<NA>", "NaN", "nan", "NaT", "<nil>", "#N/A", "(not set)", "(blank)"],
]);
/** These can be real values too: NA is Namibia, and `(none)` is the medium of a direct visit. */
const PLACEHOLDER =
  /^(?:[-–—−?.]+|\(?(?:null|none)\)?|nil|nan|n[/.]?a\.?|<na>|\\N|undefined|-?inf(?:inity)?)$/i;
const ROUNDED = /^\d(?:[.,]\d+)?e\+\d+$/i;

/** What a cell says, without what a spreadsheet put around it. */
export function textOf(cell: string): string {
  const text = cell.trim();
  return text.startsWith("=") ? text.replace(TEXT_FORMULA, "$1").trim() : text;
}

/** The value in a cell's text: without an apostrophe that only marks it as text, and empty for a null. */
export function plainText(text: string): string {
  if (text.startsWith("'")) return text.replace(TEXT_APOSTROPHE, "").trim();
  return NULL_MARKERS.has(text) ? "" : text;
}

export function isErrorValue(text: string): boolean {
  return ERROR_VALUE.test(text);
}

/** Whether it stands for a blank, where something other than free text is expected. */
export function isPlaceholder(text: string): boolean {
  return PLACEHOLDER.test(text);
}

/** Whether it is a long number, of which a spreadsheet kept the first digits: `1.23457E+15`. */
export function isRounded(text: string): boolean {
  return ROUNDED.test(text);
}

export const FLOAT_ID_WARNING =
  'Identifiers that end in ".0" are kept as written: 42.0 is not the customer 42.';

/** Whether it is an id such as `42.0`, which is how pandas writes whole numbers in a column that has blanks. */
export function isFloatId(text: string): boolean {
  return /^\d+\.0$/.test(text);
}
