import { quote } from "../../core/errors.ts";
import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Layout } from "./csv-layout.ts";
import type { Input } from "./input.ts";
import { Numbers } from "./numbers.ts";
import type { BadRow, Row, Source } from "./source.ts";
import { type Header, type TableRow, tableRows } from "./table.ts";
import type { Times } from "./times.ts";
import { type DecimalMark, type Numeral, numeralOf, significantDigits } from "./written-number.ts";
import { FIRST_TIME } from "./written-time.ts";

const TOTAL =
  /^(?:(?:grand |sub-?)?totals?|sum(?:me|a)?|gesamt(?:summe)?|totaal|totale|合計|总计|итого)\s?:?$/i;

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
  warning: string | undefined;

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

  #possibleLikenesses({ line, cells }: TableRow): string[] {
    const { layout, times } = this.#settings;
    const written = cells[layout.time];
    const possibleTimes = written ? times.survey(written, line) : [undefined];
    if (possibleTimes.length === 0) return [];
    if (this.#faultIn(cells)) return [];
    if ((possibleTimes[0] ?? 0) < FIRST_TIME)
      this.warning ??= `Rows with no time, or one before 1971, are dated now. The first is on line ${line}.`;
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

    const numerals = this.#numeralsIn(cells);
    const properties: JsonObject = Object.create(null);
    for (const { index, name } of layout.properties) {
      const [text, numeral] = [cells[index], numerals[index]];
      if (text) properties[name] = numeral ? this.#numbers.valueIn(index, text, numeral) : text;
    }
    const type = event === "page" || event === "screen" ? event : "track";
    const message: JsonObject = { type, event, source, properties };
    if (time !== undefined) message.timestamp = isoTime(time);
    for (const { index, path } of layout.ids) if (cells[index]) put(message, path, cells[index]);
    return {
      ...{ line, events: 1, record: JSON.stringify(message) },
      content: this.#contentOf(cells, time, numerals, (numeral, index) =>
        this.#numbers.numberIn(index, numeral),
      ),
      likeness: this.#contentOf(cells, time, numerals, significantDigits),
    };
  }

  #faultIn(cells: string[]): string | undefined {
    const { ids, time } = this.#settings.layout;
    if (!ids.some(({ index }) => cells[index]))
      return `The row has no identifier: ${ids.map(({ name }) => name).join(" or ")} is blank.`;
    // Or "Total" would become a customer who bought everything today.
    if (!cells[time] && (cells.length === 1 || cells.some((cell) => TOTAL.test(cell))))
      return "The row has no time, and looks like a total or a note.";
    return undefined;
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
    const { ids, properties } = this.#settings.layout;
    let content = `${time}`;
    for (const { index, type } of ids) if (cells[index]) content += `\0${type}\0${cells[index]}`;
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
