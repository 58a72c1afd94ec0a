/** How an export keeps a spreadsheet from reading `007` as a number. */
const TEXT_FORMULA = /^="([^"]*)"$/;
/** `#N/A`, `#REF!`, `#DIV/0!` and the like, in any language; `####` is a column too narrow. */
const ERROR_VALUE = /^(?:#(?:N\/[ABD]|NV|Н\/Д|GETTING_DATA|[¡¿]?[\p{L}/]+0?[!?]|#+)|Err:\d{3})$/u;
const PLACEHOLDER = /^(?:[-–—−?.]+|null|nil|none|nan|n[/.]?a\.?|<na>|\\N|undefined)$/i;
const ROUNDED = /^\d(?:[.,]\d+)?e\+\d+$/i;

/** What a cell says, without what a spreadsheet put around it. */
export function textOf(cell: string): string {
  const text = cell.trim();
  return text.startsWith("=") ? text.replace(TEXT_FORMULA, "$1").trim() : text;
}

export function isErrorValue(text: string): boolean {
  return ERROR_VALUE.test(text);
}

/** Whether it stands for a blank, where a number is expected. */
export function isPlaceholder(text: string): boolean {
  return PLACEHOLDER.test(text);
}

/** Whether it is a long number, of which a spreadsheet kept the first digits: `1.23457E+15`. */
export function isRounded(text: string): boolean {
  return ROUNDED.test(text);
}
