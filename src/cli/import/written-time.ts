import { DAY_MS } from "../../core/retention.ts";
import { parseTimestamp } from "../../core/timestamp.ts";

const MONTHS = "january february march april may june july august september october november december".split(
  " ",
);
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/i;
const DATE =
  /^(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,年 ]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,月 ]+(\d{4}|\d{1,2})(?![\d:])[日.]?(?:T|,? +(?:at +)?|$)(.*)$/i;
const CLOCK = /^(\d{1,2})(?:[:.](\d\d)(?:[:.](\d\d)([.,]\d+)?)?)? ?(?:([ap])\.?m\b\.?)? ?(.*)$/i;
const OFFSET = /^(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])(\d\d?)(?::?(\d\d))?)(?: \(.*\))?$/i;
/** `PDT` or `America/Los_Angeles`. */
const ZONE_NAME = /^(?:[A-Z]{3,5}|[A-Z][a-z]+(?:\/[\w+-]+)+|US\/\w+)$/;
const ISO_WITH_ZONE = /[T ]\d.*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$/i;
const NUMBER = /^\d+(?:[.,]\d+)?$/;
/** `yyyyMMddHHmm`, with or without seconds. */
const COMPACT = /^(?:19|20)\d{10}(?:\d\d)?$/;
/** A spreadsheet counts days from here. */
const DAY_ZERO = Date.UTC(1899, 11, 30);
export const FIRST_TIME = Date.UTC(1971, 0);
const END_OF_CENTURY = Date.UTC(2100, 0);

export interface Moment {
  /** If the text has no zone, this is the time that it would mean in UTC. */
  time: number;
  hasZone: boolean;
  /** A zone that the text gives by name. Its offset is still to be found, so `hasZone` is false. */
  zoneName?: string | undefined;
}

/**
 * What a text means under each order of day, month and year. All three are the same object unless the order matters.
 * An entry is undefined if the text is not a time in that order.
 */
export type Interpretations = Record<DateOrder, Moment | undefined>;

export const YEAR_LAST_ORDERS = ["day-first", "month-first"] as const;
export const DATE_ORDERS = [...YEAR_LAST_ORDERS, "year-first"] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

/** A time as people and spreadsheets write it. */
export function interpretationsOf(written: string): Interpretations {
  const text = written.normalize("NFKC").replace(/\s+/g, " ");
  if (NUMBER.test(text)) return either(fromNumber(text));
  const iso = parseTimestamp(text);
  if (iso !== undefined) return either({ time: iso, hasZone: ISO_WITH_ZONE.test(text) });

  const [, first, second = "", third = "", clock = ""] = DATE.exec(text.replace(WEEKDAY, "")) ?? [];
  if (first === undefined) return either(undefined);
  if (/^\d{4}$/.test(first)) return either(momentOf(first, second, third, clock));
  if (/^\D/.test(first)) return either(momentOf(third, first, second, clock));
  const dayFirst = momentOf(third, second, first, clock);
  const yearFirst =
    first.length === 2 && third.length <= 2 ? momentOf(first, second, third, clock) : undefined;
  if (/^\D/.test(second)) return { ...either(dayFirst), "year-first": yearFirst ?? dayFirst };
  return {
    "day-first": dayFirst,
    "month-first": Number(first) === Number(second) ? dayFirst : momentOf(third, first, second, clock),
    "year-first": yearFirst,
  };
}

/** Whether it can follow a time: an offset, an abbreviation, or a name such as `Europe/Paris`. */
export function isWrittenZone(text: string): boolean {
  return OFFSET.test(text) || ZONE_NAME.test(text);
}

function either(moment: Moment | undefined): Interpretations {
  return { "day-first": moment, "month-first": moment, "year-first": moment };
}

function fromNumber(text: string): Moment | undefined {
  if (COMPACT.test(text)) return local(parseTimestamp(`${text.slice(0, 8)}T${text.slice(8)}`));
  // As milliseconds it would be before 1983. More likely it has a year of two digits, at either end.
  if (/^[0-3]\d{11}$/.test(text)) return undefined;
  if (/^\d{8}$/.test(text)) return local(parseTimestamp(text));
  const number = Number(text.replace(",", "."));
  const day = DAY_ZERO + Math.round((number * DAY_MS) / 1000) * 1000;
  if (day >= FIRST_TIME && day < END_OF_CENTURY) return local(day);
  const time = parseTimestamp(number) as number;
  // In so fine a unit, a number far in the future is more likely an id.
  const isLikely = time >= FIRST_TIME && (number < 1e14 || time < END_OF_CENTURY);
  return isLikely ? { time, hasZone: true } : undefined;
}

function local(time: number | undefined): Moment | undefined {
  return time === undefined ? undefined : { time, hasZone: false };
}

function momentOf(year: string, month: string, day: string, clock: string): Moment | undefined {
  const fullYear = year.length === 2 ? `${Number(year) > 70 ? 19 : 20}${year}` : year;
  const monthNumber = Number(month) || MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
  const [, hour, minute, second, fraction = "", half, zone] = CLOCK.exec(clock || "0") ?? [];
  const offset = zone ? OFFSET.exec(zone) : null;
  const zoneName = zone && !offset ? zone : undefined;
  if (hour === undefined || (half && Number(hour) > 12)) return undefined;
  if (zoneName && !ZONE_NAME.test(zoneName)) return undefined;
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === "p" ? 12 : 0) : hour;
  const time = parseTimestamp(
    `${fullYear}-${two(monthNumber)}-${two(day)}T${two(hours)}:${two(minute)}:${two(second)}${fraction}` +
      `${offset?.[1] ?? "+"}${two(offset?.[2])}:${two(offset?.[3])}`,
  );
  return time === undefined ? undefined : { time, hasZone: offset !== null, zoneName };
}

function two(digits: string | number = 0): string {
  return String(digits).padStart(2, "0");
}
