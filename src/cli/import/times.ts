import { IANAZone } from "luxon";
import { quote, UserError } from "../../core/errors.ts";
import { DAY_MS } from "../../core/retention.ts";
import {
  DATE_ORDERS,
  type DateOrder,
  type Moment,
  type Readings,
  readingsOf,
  YEAR_LAST_ORDERS,
} from "./written-time.ts";

/** `15-Mar-26` is how spreadsheets write the day first, so it raises no doubt. */
const NAMED_MONTH = /^\D*\d+\W*[a-z]/i;

/** The times of one file. Its dates show whether the day or the month comes first. Only the user can say that the year does. */
export class Times {
  readonly #zone: IANAZone;
  /** Asking for an offset is slow. */
  readonly #offsetsByDay = new Map<number, number>();
  /** For each case, the first date that shows it, with its line. */
  readonly #examples = new Map<DateOrder | "either", string>();
  /** How many more dates are impossible, or in the future, with the year first than with it last. */
  #againstYearFirst = 0;
  /** Of the dates that can have it at either end. A file's dates lie close together, so the true years are few. */
  readonly #years = { first: new Set<number>(), last: new Set<number>() };
  readonly #tomorrow = Date.now() + DAY_MS;
  #order: DateOrder | undefined;

  constructor(zone: string, order: DateOrder | undefined) {
    this.#zone = IANAZone.create(zone);
    this.#order = order;
  }

  /** Every time that it can turn out to be. */
  survey(text: string, line: number): number[] {
    const readings = readingsOf(text);
    const orders = YEAR_LAST_ORDERS.filter((order) => readings[order]);
    const isPlain = readings["day-first"] === readings["month-first"];
    const shown = orders.length > 1 ? "either" : orders[0];
    if (!isPlain && shown) this.#note(shown, text, line);
    if (!NAMED_MONTH.test(text)) this.#weighYearFirst(readings, text, line);
    const moments = new Set(DATE_ORDERS.map((order) => readings[order]));
    return [...moments].filter((moment) => moment !== undefined).map((moment) => this.#timeOf(moment));
  }

  /** Throws `UserError` if a date can still be read in two ways. */
  settle(fileName: string): void {
    const againstYearFirst = this.#againstYearFirst || this.#years.first.size - this.#years.last.size;
    if (!this.#order && againstYearFirst < 0) {
      throw new UserError(
        `${fileName}: the date ${this.#examples.get("year-first")} could have its year first or last. ` +
          "Say which, with --date-order year-first, day-first or month-first.",
      );
    }
    const shown = YEAR_LAST_ORDERS.filter((order) => this.#examples.has(order));
    if (shown.length === 1) this.#order ??= shown[0];
    if (this.#order || !this.#examples.has("either")) return;
    const conflict = shown.map((order) => `${this.#examples.get(order)} is ${order}`).join(", but ");
    throw new UserError(
      `${fileName}: the date ${this.#examples.get("either")} could be day-first or month-first${conflict && ` (${conflict})`}. ` +
        "Say which, with --date-order day-first or --date-order month-first.",
    );
  }

  /** Undefined if it is no time. */
  read(text: string): number | undefined {
    const readings = readingsOf(text);
    const moment = this.#order ? readings[this.#order] : (readings["day-first"] ?? readings["month-first"]);
    return moment && this.#timeOf(moment);
  }

  #weighYearFirst(readings: Readings, text: string, line: number): void {
    const isPast = (order: DateOrder): boolean => (readings[order]?.time ?? Infinity) < this.#tomorrow;
    this.#againstYearFirst += Number(YEAR_LAST_ORDERS.some(isPast)) - Number(isPast("year-first"));
    const [first, last] = [readings["year-first"], readings["day-first"] ?? readings["month-first"]];
    if (!first || !isPast("year-first") || first.time === last?.time) return;
    this.#note("year-first", text, line);
    this.#years.first.add(new Date(first.time).getUTCFullYear());
    this.#years.last.add(new Date(last?.time ?? 0).getUTCFullYear());
  }

  #note(shown: DateOrder | "either", text: string, line: number): void {
    if (!this.#examples.has(shown)) this.#examples.set(shown, `${quote(text)} on line ${line}`);
  }

  /** A clock time that comes twice is the earlier; one that is skipped is read by the old offset. */
  #timeOf({ time, hasZone }: Moment): number {
    if (hasZone) return time;
    const day = Math.floor(time / DAY_MS);
    const [before, after] = [this.#offsetOnDay(day - 1), this.#offsetOnDay(day + 2)];
    if (before === after) return time - before;
    return time - ([before, after].find((offset) => this.#offsetAt(time - offset) === offset) ?? before);
  }

  #offsetOnDay(day: number): number {
    const offset = this.#offsetsByDay.get(day) ?? this.#offsetAt(day * DAY_MS);
    this.#offsetsByDay.set(day, offset);
    return offset;
  }

  #offsetAt(time: number): number {
    return Math.round(this.#zone.offset(time) * 60_000);
  }
}
