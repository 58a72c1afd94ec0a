import type { Json } from "../api/types.ts";

const NUMBER = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["year", 31_557_600],
  ["month", 2_629_800],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function number(value: number): string {
  return NUMBER.format(value);
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

export function countedRows(count: number, isOfEntities: boolean): string {
  return isOfEntities ? counted(count, "entity", "entities") : counted(count, "profile");
}

/** In the largest unit, up to a day, that gives a whole number. */
export function duration(ms: number): string {
  const [unit, seconds] = UNITS.slice(2).find(([, each]) => ms % (each * 1000) === 0) ?? ["second", 1];
  return counted(ms / 1000 / seconds, unit);
}

export function percent(part: number, whole: number): string {
  return whole === 0 ? "–" : `${number((100 * part) / whole)}%`;
}

export function dateAndTime(time: string | number): string {
  return DATE_AND_TIME.format(new Date(time));
}

export function date(time: string): string {
  return DATE.format(new Date(time));
}

export function clock(time: string | number): string {
  return CLOCK.format(new Date(time));
}

export function relative(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? ["second", 1];
  return Math.abs(seconds) < 2 ? "just now" : RELATIVE.format(Math.trunc(seconds / length), unit);
}

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** JSON on one line, with spaces added for reading. Numbers keep every digit. */
export function oneLine(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(oneLine).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  return `{${Object.entries(value)
    .map(([key, item]) => `${key}: ${oneLine(item)}`)
    .join(", ")}}`;
}
