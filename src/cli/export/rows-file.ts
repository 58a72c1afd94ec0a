import { quote, UserError } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { TypedColumn } from "../../engine/engine.ts";
import { columnsNamedBy, type IdOption } from "../import/csv-layout.ts";
import type { Input } from "../import/input.ts";
import { openingOf } from "../import/lines.ts";
import { Literals } from "../import/literals.ts";
import { Numbers } from "../import/numbers.ts";
import type { BadRow } from "../import/source.ts";
import { findHeader, type Header, indexOfName, noHeader, type TableRow, tableRows } from "../import/table.ts";
import { TimeColumns } from "../import/time-columns.ts";
import { Times } from "../import/times.ts";
import {
  FLOAT_ID_WARNING,
  isErrorValue,
  isFloatId,
  isPlaceholder,
  isRounded,
  plainText,
} from "../import/written-cell.ts";
import { type DecimalMark, numeralOf } from "../import/written-number.ts";
import { type DateOrder, FIRST_TIME } from "../import/written-time.ts";
import type { Zone } from "../import/zone.ts";

export interface RowsOptions {
  id: IdOption[];
  time: string[];
  timezone?: Zone;
  dateOrder?: DateOrder;
  decimal?: DecimalMark;
}

export interface FileRow {
  identifiers: string[];
  at: string;
  /** One for each of the file's columns. */
  values: Json[];
}

/** A CSV of identifiers and times, read by the rules of `import`. */
export class RowsFile {
  readonly #input: Input;
  usableRows = 0;
  readonly #header: Header;
  readonly #ids: (IdOption & { index: number })[];
  readonly #time: TimeColumns;
  readonly #times: Times;
  readonly #headerZone: Zone | undefined;
  readonly #numbers = new Numbers();
  readonly #literals = new Literals();
  /** The indexes of the columns that hold neither identifiers nor the time. */
  readonly #others: number[];
  /** The `typeof` of each column's values. */
  readonly #kinds: Set<string>[];
  #hasFloatIds = false;

  private constructor(
    input: Input,
    header: Header,
    { id, time, timezone, dateOrder }: RowsOptions,
    usualZone: string,
  ) {
    this.#input = input;
    this.#header = header;
    this.#ids = id.map((option) => ({ ...option, index: indexOfName(header.names, option.column) }));
    this.#time = new TimeColumns(header.names, time, timezone !== undefined);
    this.#times = new Times(usualZone, dateOrder, timezone);
    this.#headerZone = timezone ? undefined : this.#time.headerZone;
    const taken = [...this.#time.indexes, ...this.#ids.map(({ index }) => index)];
    this.#others = [...header.names.keys()].filter((index) => !taken.includes(index));
    this.#kinds = header.names.map(() => new Set());
  }

  /** Reads the file through to settle its dates, its numbers and its columns' types. Throws `UserError`. */
  static async open(input: Input, options: RowsOptions, usualZone: string): Promise<RowsFile> {
    const opening = await openingOf(input);
    const sought = columnsNamedBy(options);
    const header = findHeader(opening, sought);
    if (!header) throw noHeader(input, opening, sought);
    const file = new RowsFile(input, header, options, usualZone);
    await file.#survey(options.decimal);
    await file.#findKinds();
    return file;
  }

  /** The columns, with names that are not empty, and that differ even to SQL, which ignores case. */
  columns(): TypedColumn[] {
    const taken = new Set<string>();
    return this.#header.names.map((written, index): TypedColumn => {
      const first = written || `column_${index + 1}`;
      let name = first;
      for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${first}_${copy}`;
      taken.add(name.toLowerCase());
      const [kind, ...more] = this.#kinds[index] ?? [];
      if (more.length > 0 || kind === "object") return { name, type: "json" };
      return { name, type: kind === "number" || kind === "boolean" ? kind : "text" };
    });
  }

  warnings(): string[] {
    const { names } = this.#header;
    return [...(this.#hasFloatIds ? [FLOAT_ID_WARNING] : []), ...this.#literals.warnings(names)];
  }

  async *rows(): AsyncGenerator<(FileRow | BadRow)[]> {
    for await (const rows of tableRows(this.#input, this.#header))
      yield rows.map((row) => ("cells" in row ? this.#read(row) : row));
  }

  async #survey(decimal: DecimalMark | undefined): Promise<void> {
    for await (const rows of tableRows(this.#input, this.#header)) {
      for (const { line, cells } of rows.filter((row) => "cells" in row)) {
        const texts = cells.map(plainText);
        const time = this.#time.textIn(texts);
        if (!time || this.#times.survey(time, line).length === 0) continue;
        for (const index of this.#others) {
          const text = texts[index];
          if (!text) continue;
          this.#numbers.survey(index, text, numeralOf(text), line);
          this.#literals.survey(index, text, line);
        }
      }
    }
    this.#times.settle(this.#input.name);
    this.#numbers.settle(this.#input.name, this.#header.delimiter, decimal);
  }

  async #findKinds(): Promise<void> {
    let firstBad: BadRow | undefined;
    for await (const rows of this.rows()) {
      for (const row of rows) {
        if ("reason" in row) {
          firstBad ??= row;
          continue;
        }
        this.usableRows++;
        for (const [index, value] of row.values.entries())
          if (value !== null) this.#kinds[index]?.add(typeof value);
      }
    }
    if (firstBad && this.usableRows === 0)
      throw new UserError(
        `No row of ${this.#input.name} can be used. Line ${firstBad.line}: ${firstBad.reason}`,
      );
  }

  /** Unlike an import, this never dates a row now, since every later event would then be in it. */
  #read({ line, cells }: TableRow): FileRow | BadRow {
    const texts = this.#header.names.map((_, index) => plainText(cells[index] ?? ""));
    const written = this.#time.textIn(texts);
    if (!written) return { line, reason: "The row has no time." };
    const time = this.#times.read(written, this.#headerZone);
    if (time === undefined) return { line, reason: `The ${this.#time.name} ${this.#times.faultIn(written)}` };
    if (time < FIRST_TIME)
      return { line, reason: `The ${this.#time.name} is before 1971: ${quote(written)}.` };

    const identifiers: string[] = [];
    for (const { type, column, index } of this.#ids) {
      const value = texts[index] ?? "";
      if (isRounded(value)) {
        const advice = "Export it again, with that column as text.";
        return { line, reason: `The ${column} ${quote(value)} has lost digits in a spreadsheet. ${advice}` };
      }
      this.#hasFloatIds ||= isFloatId(value);
      if (value && !isErrorValue(value) && !isPlaceholder(value)) identifiers.push(`${type}:${value}`);
    }
    return { identifiers, at: isoTime(time), values: texts.map((text, index) => this.#valueIn(index, text)) };
  }

  #valueIn(index: number, text: string): Json {
    if (!text || !this.#others.includes(index)) return text || null;
    if (this.#literals.holdsAny(index)) return this.#literals.valueIn(index, text) ?? null;
    return this.#numbers.valueIn(index, text, numeralOf(text)) ?? null;
  }
}
