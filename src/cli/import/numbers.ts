import { quote, UserError } from "../../core/errors.ts";
import { DECIMAL_MARKS, type DecimalMark, isAmbiguous, type Numeral, numberBy } from "./written-number.ts";

interface Column {
  numerals: number;
  others: number;
  /** The marks that its cells have left no doubt of. */
  marks: Set<DecimalMark>;
  /** Its first cells like `1,234` and `1.234`, with their lines. */
  doubts: Map<DecimalMark, string>;
  mark: DecimalMark;
}

/** Which columns of one file hold numbers, and their decimal marks. */
export class Numbers {
  readonly #columns: Column[] = [];

  survey(index: number, text: string, numeral: Numeral | undefined, line: number): void {
    const column = this.#column(index);
    column[numeral ? "numerals" : "others"]++;
    if (!numeral || numeral.point === numeral.comma) return;
    const written = text.includes(",") ? "comma" : "point";
    if (!isAmbiguous(numeral)) column.marks.add(numeral.point === undefined ? "comma" : "point");
    else if (!column.doubts.has(written)) column.doubts.set(written, `${quote(text)} on line ${line}`);
  }

  /** Throws `UserError` if a number can still be read in two ways. */
  settle(fileName: string, delimiter: string, chosen: DecimalMark | undefined): void {
    const columns = this.#columns.filter(holdsNumbers);
    const inFile = DECIMAL_MARKS.filter((mark) => columns.some(({ marks }) => marks.has(mark)));
    for (const column of columns) {
      const shown = column.marks.size > 0 ? [...column.marks] : inFile;
      // Where commas are decimal marks, they seldom separate cells.
      const isPlain = shown.length === 0 && delimiter !== ";" && !column.doubts.has("comma");
      const [doubt] = column.doubts.values();
      if (doubt && !chosen && shown.length !== 1 && !isPlain) {
        throw new UserError(
          `${fileName}: the number ${doubt} could have decimals or thousands. ` +
            "Name the decimal mark, with --decimal point or --decimal comma.",
        );
      }
      column.mark = chosen ?? shown[0] ?? "point";
    }
  }

  numberIn(index: number, numeral: Numeral): number {
    return numberBy(this.#column(index).mark, numeral);
  }

  /** A number in a column of nothing else. Among a few other cells it stays text, spelled so that it can be summed. */
  valueIn(index: number, text: string, numeral: Numeral): string | number {
    const column = this.#column(index);
    const number = this.numberIn(index, numeral);
    if (column.others === 0) return number;
    return holdsNumbers(column) && Number(text) !== number ? String(number) : text;
  }

  #column(index: number): Column {
    this.#columns[index] ??= { numerals: 0, others: 0, marks: new Set(), doubts: new Map(), mark: "point" };
    return this.#columns[index];
  }
}

function holdsNumbers({ numerals, others }: Column): boolean {
  return numerals >= others;
}
