import { quote } from "../../core/errors.ts";
import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Layout } from "./csv-layout.ts";
import { isFooter } from "./footer.ts";
import type { Input } from "./input.ts";
import { Numbers } from "./numbers.ts";
import type { BadRow, Row, Source } from "./source.ts";
import { type Header, type TableRow, tableRows } from "./table.ts";
import type { Times } from "./times.ts";
import { isErrorValue, isRounded } from "./written-cell.ts";
import { type DecimalMark, type Numeral, numeralOf, significantDigits } from "./written-number.ts";
import { FIRST_TIME } from "./written-time.ts";

/** As pandas writes the whole numbers of a column that has blanks. */
const FLOAT_ID = /^\d+\.0$/;

export interface CsvSettings {
  header: Header;
  layout: Layout;
  times: Times;
  event: string;
  source: string;
  decimal: DecimalMark | undefined;
}

/** A CSV of the user's own. Each row is sent as a Segment message. */
export class CsvSource implements Source {
  readonly format = "segment";
  readonly #input: Input;
  readonly #settings: CsvSettings;
  readonly #numbers = new Numbers();
  /** Each warning about rows, with the first line that it concerns. */
  readonly #firstLines = new Map<string, number>();

  constructor(input: Input, settings: CsvSettings) {
    this.#input = input;
    this.#settings = settings;
  }

  async survey(onRow: (likenesses: string[]) => void): Promise<void> {
    const { header, times, decimal } = this.#settings;
    for await (const rows of tableRows(this.#input, header))
      for (const row of rows) onRow("cells" in row ? this.#possibleLikenesses(row) : []);
    times.settle(this.#input.name);
    this.#numbers.settle(this.#input.name, header.delimiter, decimal);
  }

  async *rows(): AsyncGenerator<(Row | BadRow)[]> {
    for await (const rows of tableRows(this.#input, this.#settings.header))
      yield rows.map((row) => ("cells" in row ? this.#read(row) : row));
  }

  warnings(): string[] {
    return [
      ...[...this.#firstLines].map(([warning, line]) => `${warning} The first is on line ${line}.`),
      ...this.#numbers.warnings(this.#settings.header.names),
    ];
  }

  #possibleLikenesses({ line, cells }: TableRow): string[] {
    const { layout, times } = this.#settings;
    const written = cells[layout.time];
    const possibleTimes = written ? times.survey(written, line) : [undefined];
    if (possibleTimes.length === 0) return [];
    if (this.#faultIn(cells)) return [];
    const numerals = this.#numeralsIn(cells);
    for (const { index } of layout.properties)
      if (cells[index]) this.#numbers.survey(index, cells[index], numerals[index], line);
    return possibleTimes.map((time) => this.#contentOf(cells, time, numerals, significantDigits));
  }

  #read({ line, cells }: TableRow): Row | BadRow {
    const { layout, times, event, source, header } = this.#settings;
    const reason = this.#faultIn(cells);
    if (reason) return { line, reason };
    const written = cells[layout.time];
    const time = written ? times.read(written) : undefined;
    if (written && time === undefined)
      return { line, reason: `The ${header.names[layout.time]} is not a time: ${quote(written)}.` };
    for (const warning of this.#surprisesIn(cells, time))
      if (!this.#firstLines.has(warning)) this.#firstLines.set(warning, line);

    const numerals = this.#numeralsIn(cells);
    const properties: JsonObject = Object.create(null);
    for (const { index, name } of layout.properties) {
      const value = cells[index] ? this.#numbers.valueIn(index, cells[index], numerals[index]) : undefined;
      if (value !== undefined) properties[name] = value;
    }
    const type = event === "page" || event === "screen" ? event : "track";
    const message: JsonObject = { type, event, source, properties };
    if (time !== undefined) message.timestamp = isoTime(time);
    for (const { path, value } of this.#idsIn(cells)) put(message, path, value);
    return {
      ...{ line, events: 1, record: JSON.stringify(message) },
      content: this.#contentOf(cells, time, numerals, (numeral, index) =>
        this.#numbers.numberIn(index, numeral),
      ),
      likeness: this.#contentOf(cells, time, numerals, significantDigits),
    };
  }

  #faultIn(cells: string[]): string | undefined {
    const { layout } = this.#settings;
    const ids = this.#idsIn(cells);
    if (ids.length === 0) {
      const causes = layout.ids.map(
        ({ index, name }) => `${name} is ${cells[index] ? quote(cells[index]) : "blank"}`,
      );
      return `The row has no identifier: ${causes.join(", and ")}.`;
    }
    const rounded = ids.find(({ value }) => isRounded(value));
    if (rounded)
      return `The ${rounded.name} ${quote(rounded.value)} has lost digits in a spreadsheet. Export it again, with that column as text.`;
    if (
      !cells[layout.time] &&
      isFooter(
        cells,
        ids.map(({ value }) => value),
      )
    )
      return "The row has no time, and looks like a total or a note.";
    return undefined;
  }

  #surprisesIn(cells: string[], time: number | undefined): string[] {
    const surprises: string[] = [];
    if ((time ?? 0) < FIRST_TIME) surprises.push("Rows with no time, or one before 1971, are dated now.");
    if ((time ?? 0) > Date.now()) surprises.push("Rows with a time in the future are dated now.");
    if (this.#settings.layout.ids.some(({ index }) => FLOAT_ID.test(cells[index] ?? "")))
      surprises.push('Identifiers that end in ".0" are kept as written: 42.0 is not the customer 42.');
    if (cells.some((cell) => this.#holdsRow(cell)))
      surprises.push("Some quoted cells hold lines that look like rows: check for a stray quotation mark.");
    return surprises;
  }

  /** A stray quotation mark that a later inch mark closes is good CSV, so it can only be suspected. */
  #holdsRow(cell: string): boolean {
    if (!cell.includes("\n")) return false;
    const { header, layout, times } = this.#settings;
    const [, ...lines] = cell.split("\n").map((line) => line.split(header.delimiter));
    return lines.some(
      (cells) => cells.length > 1 && times.read(cells[layout.time]?.trim() ?? "") !== undefined,
    );
  }

  #idsIn(cells: string[]): { type: string; name: string; path: string[]; value: string }[] {
    return this.#settings.layout.ids
      .map(({ index, type, name, path }) => ({ type, name, path, value: cells[index] ?? "" }))
      .filter(({ value }) => value !== "" && !isErrorValue(value));
  }

  #numeralsIn(cells: string[]): (Numeral | undefined)[] {
    const numerals: (Numeral | undefined)[] = [];
    for (const { index } of this.#settings.layout.properties) numerals[index] = numeralOf(cells[index] ?? "");
    return numerals;
  }

  #contentOf(
    cells: string[],
    time: number | undefined,
    numerals: (Numeral | undefined)[],
    spell: (numeral: Numeral, index: number) => string | number,
  ): string {
    const { properties } = this.#settings.layout;
    let content = `${time}`;
    for (const { type, value } of this.#idsIn(cells)) content += `\0${type}\0${value}`;
    for (const { index, key } of properties) {
      const numeral = numerals[index];
      if (cells[index]) content += `\0${key}\0${numeral ? spell(numeral, index) : cells[index]}`;
    }
    return content.normalize("NFKC");
  }
}

/** A second value at one path makes a list, as two columns can hold identifiers of one type. */
function put(object: JsonObject, [key = "", ...rest]: string[], value: string): void {
  const held: Json | undefined = Object.hasOwn(object, key) ? object[key] : undefined;
  if (rest.length === 0) {
    object[key] = held === undefined ? value : [held, value].flat();
    return;
  }
  const inner: JsonObject = isObject(held) ? held : Object.create(null);
  object[key] = inner;
  put(inner, rest, value);
}
