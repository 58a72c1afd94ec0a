import { quote } from "../../core/errors.ts";
import type { EventType } from "../../core/event.ts";
import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import { hasTraits, type Layout } from "./csv-layout.ts";
import { isFooter, isFooterOfPeople } from "./footer.ts";
import type { Input } from "./input.ts";
import { Literals } from "./literals.ts";
import { Numbers } from "./numbers.ts";
import { contentOf, type WrittenRow } from "./row-content.ts";
import type { BadRow, Row, Source } from "./source.ts";
import { type Header, indexOfName, type TableRow, tableRows } from "./table.ts";
import type { Times } from "./times.ts";
import {
  FLOAT_ID_WARNING,
  isErrorValue,
  isFloatId,
  isPlaceholder,
  isRounded,
  plainText,
} from "./written-cell.ts";
import { type DecimalMark, type Numeral, numeralOf, significantDigits } from "./written-number.ts";
import { FIRST_TIME } from "./written-time.ts";
import type { Zone } from "./zone.ts";

/** These look like spaces, but an event name that holds one would match no definition. */
const NO_BREAK_SPACE = /[\u00a0\u202f]/g;
const NAMED_TYPES: EventType[] = ["page", "screen", "identify"];

export interface CsvSettings {
  header: Header;
  layout: Layout;
  times: Times;
  /** The zone that the header names, unless the user named one. */
  headerZone: Zone | undefined;
  /** The name of every event. Undefined if a column holds each row's event name. */
  event: string | undefined;
  /** Whether the rows describe people or entities, and so need no time. */
  isList: boolean;
  source: string;
  decimal: DecimalMark | undefined;
}

interface CsvRow extends WrittenRow {
  /** The cells without their null markers and apostrophes. */
  values: string[];
  ids: (Layout["ids"][number] & { value: string })[];
  event: string;
  type: EventType;
  messageId: string;
  writtenTime: string;
}

/** A `group` event is about an entity. In a file that names none, "group" is the name of a track event. */
export function typeOfEvent(name: string, namesEntities: boolean): EventType {
  return name === "group" && namesEntities ? name : (NAMED_TYPES.find((type) => type === name) ?? "track");
}

/** A CSV of the user's own. Each row is sent as a Segment message. */
export class CsvSource implements Source {
  readonly format = "segment";
  readonly #input: Input;
  readonly #settings: CsvSettings;
  readonly #numbers = new Numbers();
  readonly #literals = new Literals();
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
    const { header, event, isList } = this.#settings;
    const warnings = [
      ...[...this.#firstLines].map(([warning, line]) => `${warning} The first is on line ${line}.`),
      ...this.#numbers.warnings(header.names),
      ...this.#literals.warnings(header.names),
    ];
    if (event && !isList && typeOfEvent(event, false) === "track" && indexOfName(header.names, event) >= 0)
      warnings.push(
        `Every event is named ${quote(event)}. To take the names from that column, use --event-column.`,
      );
    return warnings;
  }

  #possibleLikenesses({ line, cells }: TableRow): string[] {
    const { layout, times } = this.#settings;
    const row = this.#rowOf(cells);
    const possibleTimes = row.writtenTime ? times.survey(row.writtenTime, line) : [undefined];
    if (possibleTimes.length === 0 || this.#faultIn(row)) return [];
    for (const { index } of layout.others) {
      const text = row.values[index];
      if (!text || index === layout.event) continue;
      this.#numbers.survey(index, text, numeralIn(row, index), line);
      this.#literals.survey(index, text, line);
    }
    return possibleTimes.map((time) => contentOf(row, layout, time, significantDigits));
  }

  #read({ line, cells }: TableRow): Row | BadRow {
    const { layout, times, headerZone } = this.#settings;
    const row = this.#rowOf(cells);
    const reason = this.#faultIn(row);
    if (reason) return { line, reason };
    const { writtenTime } = row;
    // A row's id does not depend on the header's zone, so renaming the column adds no events.
    const idTime = writtenTime ? times.read(writtenTime) : undefined;
    if (writtenTime && idTime === undefined)
      return { line, reason: `The ${layout.time.name} ${times.faultIn(writtenTime)}` };
    const time = writtenTime && headerZone ? times.read(writtenTime, headerZone) : idTime;
    for (const warning of this.#surprisesIn(row, time))
      if (!this.#firstLines.has(warning)) this.#firstLines.set(warning, line);
    return {
      ...{ line, events: 1, record: JSON.stringify(this.#messageOf(row, time)) },
      content: contentOf(row, layout, idTime, (numeral, index) => this.#numbers.numberIn(index, numeral)),
      likeness: contentOf(row, layout, idTime, significantDigits),
    };
  }

  #rowOf(cells: string[]): CsvRow {
    const { layout } = this.#settings;
    const values = cells.map(plainText);
    const valueAt = (index: number | undefined): string => (index === undefined ? "" : (values[index] ?? ""));
    const idAt = (index: number | undefined): string =>
      isErrorValue(valueAt(index)) || isPlaceholder(valueAt(index)) ? "" : valueAt(index);
    const numerals: (Numeral | undefined)[] = [];
    for (const { index } of layout.others) numerals[index] = numeralOf(cells[index] ?? "");
    const event = this.#settings.event ?? valueAt(layout.event).replace(NO_BREAK_SPACE, " ");
    return {
      cells,
      values,
      numerals,
      event,
      type: typeOfEvent(
        event,
        layout.ids.some(({ isEntity }) => isEntity),
      ),
      isIdentify: event === "identify",
      ids: layout.ids
        .map(({ index, type, name, path, isEntity }) => ({
          index,
          type,
          name,
          path,
          isEntity,
          value: idAt(index),
        }))
        .filter(({ value }) => value !== ""),
      messageId: idAt(layout.messageId),
      writtenTime: layout.time.textIn(values),
    };
  }

  #messageOf(row: CsvRow, time: number | undefined): JsonObject {
    const { layout, source } = this.#settings;
    const { event, type, isIdentify, ids, messageId } = row;
    const fields: JsonObject = Object.create(null);
    for (const { index, name } of layout.others) {
      const value = index === layout.event ? undefined : this.#valueIn(row, index);
      if (value !== undefined) fields[name] = value;
    }
    const message: JsonObject = { type, event, source, [hasTraits(type) ? "traits" : "properties"]: fields };
    if (messageId) message.messageId = messageId;
    // A row with no time is sent without one, so that the server can tell it from an event that has just happened.
    if (time !== undefined) message.timestamp = isoTime(time);
    for (const { path, value } of ids) put(message, path, value);
    // An SDK's identify has the address as a trait, so that is where expressions look for it.
    const email = isIdentify ? ids.find((id) => id.type === "email") : undefined;
    if (email) fields.email ??= email.value;
    return message;
  }

  #valueIn(row: CsvRow, index: number): Json | undefined {
    const text = row.values[index];
    if (!text) return undefined;
    if (this.#literals.holdsAny(index)) return this.#literals.valueIn(index, text);
    return this.#numbers.valueIn(index, text, numeralIn(row, index));
  }

  #faultIn({ cells, ids, event, isIdentify, messageId, writtenTime }: CsvRow): string | undefined {
    const { layout, header, isList } = this.#settings;
    const describe = (index: number): string => (cells[index] ? quote(cells[index]) : "blank");
    // A person's traits must not be stored under their company, where their erasure would not find them.
    const people = layout.ids.filter(({ isEntity }) => !isEntity);
    const needed = isIdentify && people.length > 0 ? people : layout.ids;
    if (!needed.some(({ index }) => ids.some((id) => id.index === index))) {
      const causes = needed.map(({ index, name }) => `${name} is ${describe(index)}`);
      return `The row has no identifier: ${causes.join(", and ")}.`;
    }
    const rounded = [...ids, { name: "message id", value: messageId }].find(({ value }) => isRounded(value));
    if (rounded)
      return `The ${rounded.name} ${quote(rounded.value)} has lost digits in a spreadsheet. Export it again, with that column as text.`;
    const looksLikeFooter = isIdentify || isList ? isFooterOfPeople : isFooter;
    if (
      !writtenTime &&
      looksLikeFooter(
        cells,
        ids.map(({ value }) => value),
      )
    )
      return "The row has no time, and looks like a total or a note.";
    if (layout.event !== undefined && event === "")
      return `The row has no event name: ${header.names[layout.event]} is ${describe(layout.event)}.`;
    return undefined;
  }

  #surprisesIn({ cells, ids }: CsvRow, time: number | undefined): string[] {
    const surprises: string[] = [];
    if (this.#settings.layout.time.indexes.length > 0 && (time ?? 0) < FIRST_TIME)
      surprises.push("Rows with no time, or one before 1971, are dated now.");
    if ((time ?? 0) > Date.now()) surprises.push("Rows with a time in the future are dated now.");
    if (ids.some(({ value }) => isFloatId(value))) surprises.push(FLOAT_ID_WARNING);
    if (cells.some((cell) => this.#holdsRow(cell)))
      surprises.push("Some quoted cells hold lines that look like rows: check for a stray quotation mark.");
    return surprises;
  }

  /**
   * Whether a quoted cell holds lines that look like rows. A stray quotation mark that a later one closes is valid
   * CSV, so this is only grounds for a warning.
   */
  #holdsRow(cell: string): boolean {
    if (!cell.includes("\n")) return false;
    const { header, layout, times } = this.#settings;
    const [, ...lines] = cell
      .split("\n")
      .map((line) => line.split(header.delimiter).map((part) => part.trim()));
    return lines.some((cells) => {
      if (cells.length === 1) return false;
      if (layout.time.indexes.length === 0) return cells.length === header.names.length;
      return times.read(layout.time.textIn(cells)) !== undefined;
    });
  }
}

function numeralIn({ cells, values, numerals }: CsvRow, index: number): Numeral | undefined {
  return values[index] === cells[index] ? numerals[index] : numeralOf(values[index] ?? "");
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
