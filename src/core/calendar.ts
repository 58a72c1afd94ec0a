import { LRUCache } from "lru-cache";
import { DateTime } from "luxon";

export const PERIODS = ["day", "week", "month", "quarter", "year"] as const;
export type Period = (typeof PERIODS)[number];

export const WEEKDAYS = [
  "monday",
  "tuesday",
  "wednesday",
  "thursday",
  "friday",
  "saturday",
  "sunday",
] as const;
export type Weekday = (typeof WEEKDAYS)[number];

/** From `from`, up to but not including `until`. */
export interface Span {
  from: number;
  until: number;
}

interface DatedSpan extends Span {
  firstDay: string;
}

const UTC_DAY_MS = 86_400_000;

/**
 * The one or two spans that were found in a UTC day. A query compiles a calendar of its own and asks about days in no
 * order, so all calendars share these.
 */
const knownSpans = new LRUCache<string, DatedSpan[]>({ max: 10_000 });

/** Calendar periods in one time zone. */
export class Calendar {
  readonly zone: string;
  readonly weekStarts: Weekday;
  /**
   * The last span found for each kind of period. Time-zone arithmetic is slow, and most calls ask about the same
   * span.
   */
  readonly #latest = new Map<Period, DatedSpan>();

  constructor(zone: string, weekStarts: Weekday) {
    this.zone = zone;
    this.weekStarts = weekStarts;
  }

  dateOf(time: number): string {
    return this.periodAround(time, "day").firstDay;
  }

  /** The instant at which a date begins in this zone. The date is given as its midnight in UTC. */
  midnightOf(utcMidnight: number): number {
    return this.#startOfDay(DateTime.fromMillis(utcMidnight, { zone: "utc" }));
  }

  periodAround(time: number, period: Period): DatedSpan {
    const latest = this.#latest.get(period);
    if (latest && time >= latest.from && time < latest.until) return latest;
    const day = `${this.zone} ${this.weekStarts} ${period} ${Math.floor(time / UTC_DAY_MS)}`;
    const known = knownSpans.get(day) ?? [];
    const span =
      known.find(({ from, until }) => time >= from && time < until) ?? this.#spanAround(time, period);
    if (!known.includes(span)) knownSpans.set(day, [span, ...known.slice(0, 1)]);
    this.#latest.set(period, span);
    return span;
  }

  #spanAround(time: number, period: Period): DatedSpan {
    const first = this.#firstDay(time, period);
    return {
      from: this.#startOfDay(first),
      until: this.#startOfDay(first.plus({ [period]: 1 })),
      firstDay: first.toFormat("yyyy-MM-dd"),
    };
  }

  /** The period's first day, as a date in UTC, where every day has one midnight and 24 hours. */
  #firstDay(time: number, period: Period): DateTime {
    const { year, month, day } = DateTime.fromMillis(time, { zone: this.zone });
    const date = DateTime.utc(year, month, day);
    if (period !== "week") return date.startOf(period);
    return date.minus({ days: (date.weekday + 6 - WEEKDAYS.indexOf(this.weekStarts)) % 7 });
  }

  #startOfDay({ year, month, day }: DateTime): number {
    // Where clocks go back at one in the morning, a day has two midnights.
    const midnights = DateTime.fromObject({ year, month, day }, { zone: this.zone }).getPossibleOffsets();
    return Math.min(...midnights.map((midnight) => midnight.toMillis()));
  }
}
