import type { Json } from "./json.ts";

const ISO_8601 =
  /^(\d{4})-?(\d\d)-?(\d\d)(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d{1,3})\d*)?)?)? ?(?:Z|UTC|([+-])(\d\d)(?::?(\d\d))?)?)?$/i;
/** What SDKs send, with only dates that exist: `Date.parse` would read 30 February as a day in March. */
const SDK_SPELLING =
  /^\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$/;
const EPOCH_TEXT = /^-?\d{1,19}(?:\.\d+)?$/;
const BARE_DATE_LENGTH = "19970101".length;
const SMALLEST_EPOCH_MS = 1e11;
const SMALLEST_EPOCH_MICROSECONDS = 1e14;
const SMALLEST_EPOCH_NANOSECONDS = 1e17;
const LAST_DATE_MS = 8.64e15;
const FOUR_CENTURIES_MS = 146_097 * 86_400_000;

let latest = { text: "1970-01-01", time: 0 };

/** Reads ISO 8601, UTC unless it names a zone, or an epoch number. Undefined if it is neither. */
export function parseTimestamp(value: Json | undefined): number | undefined {
  if (typeof value === "number") return fromEpoch(value);
  if (typeof value !== "string") return undefined;
  // The last result is cached, because each event's timestamp is parsed twice: for its time, and to check it against
  // erasures.
  if (value === latest.text) return latest.time;
  if (SDK_SPELLING.test(value)) {
    latest = { text: value, time: Date.parse(value) };
    return latest.time;
  }
  const text = value.trim();
  const parts = ISO_8601.exec(text);
  if (parts) return fromCalendar(parts);
  return EPOCH_TEXT.test(text) && text.length !== BARE_DATE_LENGTH ? fromEpoch(Number(text)) : undefined;
}

export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

/** A computed time as ISO 8601 text, or null if it is no time. */
export function isoTimeOrNull(value: Json): Json {
  return typeof value === "number" && Math.abs(value) <= LAST_DATE_MS ? isoTime(Math.round(value)) : null;
}

/** The size of the number shows its unit. */
function fromEpoch(value: number): number | undefined {
  if (!Number.isFinite(value)) return undefined;
  if (value < SMALLEST_EPOCH_MS) return Math.round(value * 1000);
  if (value < SMALLEST_EPOCH_MICROSECONDS) return Math.round(value);
  // A double holds nanoseconds only roughly, so a whole millisecond can come out just below itself.
  const microseconds = value < SMALLEST_EPOCH_NANOSECONDS ? value : Math.round(value / 1000);
  // The digits past the millisecond are dropped, as they are in ISO 8601.
  return Math.floor(microseconds / 1000);
}

function fromCalendar(parts: RegExpExecArray): number | undefined {
  const part = (index: number): number => Number(parts[index] ?? 0);
  // Date.UTC reads the years 0 to 99 as 1900 to 1999; the calendar repeats every 400 years.
  const year = part(1) + 400;
  const month = part(2) - 1;
  const day = part(3);
  const midnight = Date.UTC(year, month, day);
  const isDate = month >= 0 && month < 12 && day >= 1 && (day <= 28 || midnight < Date.UTC(year, month + 1));
  const seconds = (part(4) * 60 + part(5)) * 60 + part(6);
  if (!isDate || part(5) > 59 || part(6) > 60 || seconds > 86_400 || part(9) > 23 || part(10) > 59) {
    return undefined;
  }
  const offsetMinutes = (part(9) * 60 + part(10)) * (parts[8] === "-" ? -1 : 1);
  const milliseconds = Number((parts[7] ?? "").padEnd(3, "0"));
  return midnight - FOUR_CENTURIES_MS + (seconds - offsetMinutes * 60) * 1000 + milliseconds;
}
