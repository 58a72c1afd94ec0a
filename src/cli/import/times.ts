import { quote, UserError } from "../../core/errors.ts";
import { DAY_MS } from "../../core/retention.ts";
import {
  DATE_ORDERS,
  type DateOrder,
  type Interpretations,
  interpretationsOf,
  type Moment,
  YEAR_LAST_ORDERS,
} from "./written-time.ts";
import { Zone } from "./zone.ts";

/** `15-Mar-26` is how spreadsheets write the day first, so it raises no doubt. */
const NAMED_MONTH = /^\D*\d+\W*[a-z]/i;

/**
 * Reads the times of one file. The file's dates show whether the day or the month comes first. A year of two digits
 * comes first only if the user says so.
 */
export class Times {
  readonly #zone: Zone;
  readonly #isZoneChosen: boolean;
  /** The zones that the file's times name. */
  readonly #zonesByName = new Map<string, Zone>();
  /**
   * For each order, the first date that shows it, with its line. `either` has the first date that could be in both.
   */
  readonly #examples = new Map<DateOrder | "either", string>();
  /** How many more dates are impossible, or in the future, with the year first than with it last. */
  #againstYearFirst = 0;
  /**
   * The years that result from reading each doubtful date with its year first, and with it last. A file's dates lie
   * close together, so the right order gives fewer years.
   */
  readonly #years = { first: new Set<number>(), last: new Set<number>() };
  readonly #tomorrow = Date.now() + DAY_MS;
  #order: DateOrder | undefined;

  /** `chosen` is a zone that the user gave for this file. It takes the place of the `usual` one. */
  constructor(usual: string, order: DateOrder | undefined, chosen?: Zone) {
    this.#zone = chosen ?? new Zone(usual);
    this.#isZoneChosen = chosen !== undefined;
    this.#order = order;
  }

  /**
   * Notes what the text shows about the order of dates. Returns every instant that the text could turn out to mean.
   */
  survey(text: string, line: number): number[] {
    const interpretations = interpretationsOf(text);
    const orders = YEAR_LAST_ORDERS.filter((order) => interpretations[order]);
    const isPlain = interpretations["day-first"] === interpretations["month-first"];
    const shown = orders.length > 1 ? "either" : orders[0];
    if (!isPlain && shown) this.#note(shown, text, line);
    if (!NAMED_MONTH.test(text)) this.#weighYearFirst(interpretations, text, line);
    const moments = new Set(DATE_ORDERS.map((order) => interpretations[order]));
    return [...moments].flatMap((moment) => (moment && this.#timeOf(moment, this.#zone)) ?? []);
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

  /** Returns undefined if the text is not a time. `zone` applies if the text states no zone. */
  read(text: string, zone: Zone = this.#zone): number | undefined {
    const moment = this.#momentOf(text);
    return moment && this.#timeOf(moment, zone);
  }

  /** Why `read` gave no time, as the end of a sentence. */
  faultIn(text: string): string {
    const zoneName = this.#momentOf(text)?.zoneName;
    if (zoneName === undefined || zoneName.includes("/")) return `is not a time: ${quote(text)}.`;
    return `has the zone ${quote(zoneName)}, which can mean several. Name the file's zone in full, such as --timezone America/Chicago.`;
  }

  #momentOf(text: string): Moment | undefined {
    const interpretations = interpretationsOf(text);
    return this.#order
      ? interpretations[this.#order]
      : (interpretations["day-first"] ?? interpretations["month-first"]);
  }

  #weighYearFirst(interpretations: Interpretations, text: string, line: number): void {
    const isPast = (order: DateOrder): boolean => (interpretations[order]?.time ?? Infinity) < this.#tomorrow;
    this.#againstYearFirst += Number(YEAR_LAST_ORDERS.some(isPast)) - Number(isPast("year-first"));
    const [first, last] = [
      interpretations["year-first"],
      interpretations["day-first"] ?? interpretations["month-first"],
    ];
    if (!first || !isPast("year-first") || first.time === last?.time) return;
    this.#note("year-first", text, line);
    this.#years.first.add(new Date(first.time).getUTCFullYear());
    this.#years.last.add(new Date(last?.time ?? 0).getUTCFullYear());
  }

  #note(shown: DateOrder | "either", text: string, line: number): void {
    if (!this.#examples.has(shown)) this.#examples.set(shown, `${quote(text)} on line ${line}`);
  }

  #timeOf({ time, hasZone, zoneName }: Moment, zone: Zone): number | undefined {
    if (hasZone) return time;
    if (zoneName === undefined) return zone.instantOf(time);
    if (zoneName.includes("/")) return this.#zoneNamed(zoneName)?.instantOf(time);
    // Several zones share an abbreviation such as CST, so it is read only as a name of the file's own zone.
    const offsets = this.#zone.abbreviationsAround(time);
    const offset = offsets.get(zoneName);
    if (offset !== undefined) return time - offset;
    return this.#isZoneChosen && offsets.size === 0 ? this.#zone.instantOf(time) : undefined;
  }

  #zoneNamed(name: string): Zone | undefined {
    const zone = this.#zonesByName.get(name) ?? Zone.named(name);
    if (zone) this.#zonesByName.set(name, zone);
    return zone;
  }
}
