import { IANAZone } from "luxon";
import { quote, UserError } from "../../core/errors.ts";
import { DAY_MS } from "../../core/retention.ts";
import { DATE_ORDERS, type DateOrder, type Moment, readingsOf } from "./written-time.ts";

/** The times of one file. Its dates show whether the day or the month comes first, unless the user says. */
export class Times {
  readonly #zone: IANAZone;
  /** Asking for an offset is slow. */
  readonly #offsetsByDay = new Map<number, number>();
  /** For each case, the first date that shows it, with its line. */
  readonly #examples = new Map<DateOrder | "either", string>();
  #order: DateOrder | undefined;

  constructor(zone: string, order: DateOrder | undefined) {
    this.#zone = IANAZone.create(zone);
    this.#order = order;
  }

  /** Every time that it can turn out to be. */
  survey(text: string, line: number): number[] {
    const readings = readingsOf(text);
    const orders = DATE_ORDERS.filter((order) => readings[order]);
    const isPlain = readings["day-first"] === readings["month-first"];
    const shown = orders.length > 1 ? "either" : orders[0];
    if (!isPlain && shown && !this.#examples.has(shown))
      this.#examples.set(shown, `${quote(text)} on line ${line}`);
    return orders.slice(isPlain ? 1 : 0).map((order) => this.#timeOf(readings[order] as Moment));
  }

  /** Throws `UserError` if a date can still be read in two ways. */
  settle(fileName: string): void {
    const shown = DATE_ORDERS.filter((order) => this.#examples.has(order));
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
