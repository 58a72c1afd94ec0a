import { FixedOffsetZone, IANAZone } from "luxon";
import { DAY_MS } from "../../core/retention.ts";

const FIXED = /^(?:UTC|GMT|Z|(?:UTC|GMT)? ?([+-]\d\d?)(?::?([0-5]\d))?)$/i;
/** `Intl` accepts these as zones, but takes `BST` for Bangladesh and `EST` for a zone with no summer time. */
const ABBREVIATION = /^[A-Z]{3}$/i;
/** Each locale knows the zone abbreviations of its own part of the world. */
const LOCALES = [
  "en-US",
  "en-CA",
  "en-GB",
  "en-IE",
  "en-AU",
  "en-IN",
  "en-SG",
  "en-HK",
  "en-ZA",
  "ja",
  "de",
  "pt-BR",
];

/** A time zone, which turns the times on its clocks into instants. */
export class Zone {
  readonly #rules: IANAZone | FixedOffsetZone;
  /** A cache, because asking Luxon for an offset is slow. */
  readonly #offsetsByDay = new Map<number, number>();
  readonly #abbreviationsByYear = new Map<number, Map<string, number>>();
  #formats: Intl.DateTimeFormat[] | undefined;

  /** `rules` is a name that is known to be good, or an offset in minutes. */
  constructor(rules: string | number) {
    this.#rules = typeof rules === "string" ? IANAZone.create(rules) : FixedOffsetZone.instance(rules);
  }

  /** Reads `Europe/Paris`, `UTC` or `UTC+2`. Returns undefined for anything else, including an abbreviation. */
  static named(name: string): Zone | undefined {
    const [fixed, hours = "0", minutes = "0"] = FIXED.exec(name) ?? [];
    if (fixed) {
      const size = Math.abs(Number(hours)) * 60 + Number(minutes);
      return size < 24 * 60 ? new Zone(hours.startsWith("-") ? -size : size) : undefined;
    }
    return !ABBREVIATION.test(name) && IANAZone.isValidZone(name) ? new Zone(name) : undefined;
  }

  /** A clock time that comes twice is the earlier; one that is skipped is read by the old offset. */
  instantOf(clockTime: number): number {
    const day = Math.floor(clockTime / DAY_MS);
    const [before, after] = [this.#offsetOnDay(day - 1), this.#offsetOnDay(day + 2)];
    if (before === after) return clockTime - before;
    return (
      clockTime - ([before, after].find((offset) => this.#offsetAt(clockTime - offset) === offset) ?? before)
    );
  }

  /** The offsets by abbreviation in the year of `time`, such as those of `PST` and `PDT`. For many zones none is known. */
  abbreviationsAround(time: number): Map<string, number> {
    const year = new Date(time).getUTCFullYear();
    const known = this.#abbreviationsByYear.get(year);
    if (known) return known;
    const offsets = new Map<string, number>();
    this.#abbreviationsByYear.set(year, offsets);
    if (this.#rules.isUniversal) return offsets;
    this.#formats ??= LOCALES.map(
      (locale) => new Intl.DateTimeFormat(locale, { timeZone: this.#rules.name, timeZoneName: "short" }),
    );
    for (const season of [Date.UTC(year, 0, 15), Date.UTC(year, 6, 15)]) {
      for (const format of this.#formats) {
        const name = format.formatToParts(season).find(({ type }) => type === "timeZoneName")?.value ?? "";
        if (/^[A-Z]+$/.test(name)) offsets.set(name, this.#offsetAt(season));
      }
    }
    return offsets;
  }

  #offsetOnDay(day: number): number {
    const offset = this.#offsetsByDay.get(day) ?? this.#offsetAt(day * DAY_MS);
    this.#offsetsByDay.set(day, offset);
    return offset;
  }

  #offsetAt(time: number): number {
    return Math.round(this.#rules.offset(time) * 60_000);
  }
}
