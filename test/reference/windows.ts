import type { Config } from "./types.ts";

const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS };
// Day 0, 1970-01-01, was a Thursday.
const WEEKDAYS = ["thursday", "friday", "saturday", "sunday", "monday", "tuesday", "wednesday"];

export function durationMs(text: string): number {
  const unitMs = UNIT_MS[text.slice(-1)];
  if (unitMs === undefined) throw new Error(`The reference has no duration "${text}"`);
  return Number(text.slice(0, -1)) * unitMs;
}

const formats = new Map<string, Intl.DateTimeFormat>();

/** The calendar day of an instant in the configured zone, as `2026-12-30`. */
export function calendarDate(time: number, config: Config): string {
  const timeZone = config.timezone ?? "UTC";
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat("en-US", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" });
  formats.set(timeZone, format);
  const parts = Object.fromEntries(format.formatToParts(time).map((part) => [part.type, part.value]));
  return `${parts.year}-${parts.month}-${parts.day}`;
}

/** Numbers periods consecutively. Working from dates alone keeps daylight saving out of it. */
function periodNumber(time: number, unit: string | undefined, config: Config): number {
  const date = new Date(calendarDate(time, config));
  const days = date.getTime() / DAY_MS;
  const months = date.getUTCFullYear() * 12 + date.getUTCMonth();
  if (unit === "day") return days;
  if (unit === "week") return Math.floor((days - WEEKDAYS.indexOf(config.week_starts ?? "monday")) / 7);
  if (unit === "month") return months;
  if (unit === "quarter") return Math.floor(months / 3);
  if (unit === "year") return date.getUTCFullYear();
  throw new Error(`The reference has no period "${unit}"`);
}

export function inWindow(time: number, window: string | undefined, now: number, config: Config): boolean {
  if (window === undefined) return true;
  const [which, unit] = window.split(" ");
  if (which !== "this" && which !== "previous") return time > now - durationMs(window);
  const periodsAgo = periodNumber(now, unit, config) - periodNumber(time, unit, config);
  return periodsAgo === (which === "this" ? 0 : 1);
}
