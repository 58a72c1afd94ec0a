import { quote, UserError } from "../../core/errors.ts";
import { count } from "../terminal.ts";
import { isErrorValue, isPlaceholder } from "./written-cell.ts";
import { DECIMAL_MARKS, type DecimalMark, isAmbiguous, type Numeral, numberBy } from "./written-number.ts";

const SPACED = /^\d+(?: \d+)+$/;
/** As many digits as a postcode or a phone number that is written in threes. */
const CODE_LENGTH = /^(?:(?: ?\d){6}|(?: ?\d){9,})$/;
const SHORTEST_CODE = 6;
/** Such as `007` or `+49 30 123`, which nobody expects to be summed. */
const PLAIN_CODE = /^\+?\d[\d ]*$/;

/** What the survey has found in one column. Each example is the first cell of its kind, with its line. */
class Column {
  numerals = 0;
  /**
   * How many cells suggest that the column is text. Repeats of the first such word, such as `free`, are not counted.
   */
  others = 0;
  firstOther: string | undefined;
  /** The cells that a sum would miss. */
  unread = 0;
  unreadExample: string | undefined;
  /** Like `555 123 456`. */
  spacedExample: string | undefined;
  /** Whether some numeral is unlike a postcode or a phone number. */
  hasAmount = false;
  hasCode = false;
  readonly currencies = new Set<string>();
  /** The decimal marks of those cells that can be read in only one way. */
  readonly marks = new Set<DecimalMark>();
  /** Examples of cells that can be read in two ways, such as `1,234` and `1.234`, by the mark that they hold. */
  readonly doubts = new Map<DecimalMark, string>();
  mark: DecimalMark = "point";

  get isSpacedCodes(): boolean {
    return this.spacedExample !== undefined && this.marks.size === 0 && (this.hasCode || !this.hasAmount);
  }

  get holdsNumbers(): boolean {
    return this.numerals > 0 && this.numerals >= this.others && !this.isSpacedCodes;
  }

  addNumeral(text: string, numeral: Numeral, line: number): void {
    this.numerals++;
    this.hasAmount ||= !CODE_LENGTH.test(text);
    if (!this.spacedExample && SPACED.test(text)) this.spacedExample = example(text, line);
    if (numeral.currency) this.currencies.add(numeral.currency);
    if (numeral.point === numeral.comma) return;
    const written = text.includes(",") ? "comma" : "point";
    if (!isAmbiguous(numeral)) this.marks.add(numeral.point === undefined ? "comma" : "point");
    else if (!this.doubts.has(written)) this.doubts.set(written, example(text, line));
  }

  addText(text: string, line: number): void {
    if (isPlaceholder(text)) return;
    if (text !== this.firstOther && !isErrorValue(text)) {
      this.others++;
      this.firstOther ??= text;
    }
    if (PLAIN_CODE.test(text)) this.hasCode ||= text.length >= SHORTEST_CODE;
    else if (this.unread++ === 0) this.unreadExample = example(text, line);
  }
}

/** Which columns of one file hold numbers, and their decimal marks. */
export class Numbers {
  readonly #columns: Column[] = [];

  survey(index: number, text: string, numeral: Numeral | undefined, line: number): void {
    if (numeral) this.#column(index).addNumeral(text, numeral, line);
    else this.#column(index).addText(text, line);
  }

  /** Throws `UserError` if a number can still be read in two ways. */
  settle(fileName: string, delimiter: string, chosen: DecimalMark | undefined): void {
    const columns = this.#columns.filter((column) => column.holdsNumbers);
    const inFile = DECIMAL_MARKS.filter((mark) => columns.some(({ marks }) => marks.has(mark)));
    // Where commas are decimal marks, semicolons separate cells.
    const usual = delimiter === ";" ? "comma" : "point";
    for (const column of columns) {
      const shown = column.marks.size > 0 ? [...column.marks] : inFile;
      // Another column can only confirm the usual mark: its `38,40` may be a list, and its `2.5` a version.
      const isShown = shown.length === 1 && (column.marks.size > 0 || shown[0] === usual);
      const isPlain = shown.length === 0 && usual === "point" && !column.doubts.has("comma");
      const [doubt] = column.doubts.values();
      if (doubt && !chosen && !isShown && !isPlain) {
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

  /**
   * A cell's value. In a column of only numbers it is a number, and a placeholder gives undefined. In a column that
   * also has some text, a number stays text, but is spelled so that it can be summed.
   */
  valueIn(index: number, text: string, numeral: Numeral | undefined): string | number | undefined {
    const column = this.#column(index);
    if (!column.holdsNumbers) return text;
    const isPure = column.others === 0;
    if (!numeral) return isPure && isPlaceholder(text) ? undefined : text;
    const number = this.numberIn(index, numeral);
    if (isPure) return number;
    return Number(text) === number ? text : String(number);
  }

  /** Why a sum of each column may not be what the user expects. */
  *warnings(names: string[]): Generator<string> {
    for (const [index, name] of names.entries()) {
      const column = this.#column(index);
      const subject = `The column ${quote(name)}`;
      if (column.isSpacedCodes && column.numerals >= column.others)
        yield `${subject} stays text, as ${column.spacedExample} may be a phone number or a postcode. If it is an amount, remove the spaces.`;
      if (!column.holdsNumbers) continue;
      if (column.unread > 0)
        yield `${subject} has numbers, but a sum will leave out ${count(column.unread)} of its cells. The first is ${column.unreadExample}.`;
      if (column.currencies.size > 1)
        yield `${subject} mixes ${[...column.currencies].join(" and ")}. Only the amounts are kept, unconverted.`;
    }
  }

  #column(index: number): Column {
    this.#columns[index] ??= new Column();
    return this.#columns[index];
  }
}

function example(text: string, line: number): string {
  return `${quote(text)} on line ${line}`;
}
