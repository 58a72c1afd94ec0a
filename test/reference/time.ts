import type { Json, JsonObject } from "./types.ts";
import { field } from "./values.ts";

const START_OF_1971 = Date.UTC(1971, 0, 1);
const MAX_SKEW_MS = 60_000;
const RESTAMPING_LIBRARIES: Json[] = [
  "analytics.js",
  "@segment/analytics-react-native",
  "analytics-flutter",
  "RudderLabs JavaScript SDK",
  "com.rudderstack.android.sdk.core",
  "com.rudderstack.sdk.kotlin.android",
  "rudder-ios-library",
];

const DATE = /(\d{4})-?(\d\d)-?(\d\d)/.source;
const CLOCK = /(\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?/.source;
const ZONE = /Z|([+-]\d\d)(?::?(\d\d))?/.source;
const ISO = new RegExp(`^${DATE}(?:[T ]${CLOCK}(?:${ZONE})?)?$`, "i");

function parseIso(text: string): number | undefined {
  const match = ISO.exec(text);
  if (!match) return undefined;
  const [, year, month, day, hour = "00", minute = "00", second = "00", decimals = ""] = match;
  const zone = `${match[8] ?? "+00"}:${match[9] ?? "00"}`;
  const date = `${year}-${month}-${day}`;
  // Date turns 30 February into a day in March.
  if (new Date(date).getUTCDate() !== Number(day)) return undefined;
  const time = Date.parse(
    `${date}T${hour}:${minute}:${second}.${decimals.padEnd(3, "0").slice(0, 3)}${zone}`,
  );
  return Number.isNaN(time) ? undefined : time;
}

function parseEpoch(value: number): number {
  if (value < 1e11) return Math.round(value * 1000);
  if (value < 1e14) return Math.round(value);
  if (value < 1e17) return Math.floor(value / 1000);
  return parseEpochNanoseconds(value);
}

/** A double is not exact to the nanosecond, so it is taken to the nearest microsecond. */
function parseEpochNanoseconds(value: number): number {
  return Number((BigInt(value) + 500n) / 1_000_000n);
}

function parseTime(value: Json): number | undefined {
  if (typeof value === "number") return parseEpoch(value);
  if (typeof value !== "string") return undefined;
  // Eight digits are a date, even a wrong one.
  return /^\d{9,}(\.\d+)?$/.test(value) ? parseTime(Number(value)) : parseIso(value);
}

/** Undefined if the message's timestamp is not a time. */
export function eventTime(message: JsonObject, receivedAt: number): number | undefined {
  const stated = field(message, "timestamp") ?? field(message, "originalTimestamp");
  if (stated === null) return receivedAt;
  const timestamp = parseTime(stated);
  if (timestamp === undefined) return undefined;
  if (timestamp < START_OF_1971) return receivedAt;
  const corrected = timestamp + correctionMs(message, receivedAt);
  return Math.min(corrected < START_OF_1971 ? timestamp : corrected, receivedAt);
}

function correctionMs(message: JsonObject, receivedAt: number): number {
  if (field(message, "timestamp") !== null && field(message, "originalTimestamp") !== null) return 0;
  const sentAt = parseTime(field(message, "sentAt"));
  if (sentAt === undefined) return 0;
  const skew = receivedAt - sentAt;
  const restamps = RESTAMPING_LIBRARIES.includes(field(message, "context", "library", "name"));
  return skew < -MAX_SKEW_MS || (skew > MAX_SKEW_MS && restamps) ? skew : 0;
}
