import type { Layout } from "./csv-layout.ts";
import { isErrorValue } from "./written-cell.ts";
import type { Numeral } from "./written-number.ts";

/** A CSV's row, as far as its id depends on it. */
export interface WrittenRow {
  /** The cells as they are written, with their null markers and apostrophes. */
  cells: string[];
  /** The number in each cell that holds one, by the cell's index. */
  numerals: (Numeral | undefined)[];
  isIdentify: boolean;
}

/**
 * The text that a row's event id is made from. Stores hold those ids, so it must never change for a row
 * that is stored, or importing its file again would count it twice. That is why it takes the cells as they are
 * written, and not the values that they are read as.
 */
export function contentOf(
  { cells, numerals, isIdentify }: WrittenRow,
  layout: Layout,
  time: number | undefined,
  spell: (numeral: Numeral, index: number) => string | number,
): string {
  // An identify must not be taken for a duplicate of a track event that is named "identify".
  let content = isIdentify ? `identify\0${time}` : `${time}`;
  for (const { type, index } of layout.ids)
    if (cells[index] && !isErrorValue(cells[index])) content += `\0${type}\0${cells[index]}`;
  for (const { index, key } of layout.others) {
    const numeral = numerals[index];
    if (cells[index]) content += `\0${key}\0${numeral ? spell(numeral, index) : cells[index]}`;
  }
  return content.normalize("NFKC");
}
