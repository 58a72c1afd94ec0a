import type { Json } from "./types.ts";

/** An exact number. The denominator is positive. */
interface Fraction {
  top: bigint;
  bottom: bigint;
}

const BILLION = 10n ** 9n;

export function isNumeric(value: Json): value is number | string {
  return typeof value === "number" || (typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value));
}

function abs(n: bigint): bigint {
  return n < 0n ? -n : n;
}

function timesTenTo({ top, bottom }: Fraction, exponent: number): Fraction {
  const power = 10n ** BigInt(Math.abs(exponent));
  return exponent >= 0 ? { top: top * power, bottom } : { top, bottom: bottom * power };
}

/** A double stands for its shortest decimal spelling, which is what the sender wrote. */
function toFraction(value: number | string): Fraction {
  const [digits = "", exponent = "0"] = String(value).split("e");
  const [whole = "", decimals = ""] = digits.split(".");
  return timesTenTo({ top: BigInt(whole + decimals), bottom: 1n }, Number(exponent) - decimals.length);
}

function roundHalfAway({ top, bottom }: Fraction): bigint {
  const size = (2n * abs(top) + bottom) / (2n * bottom);
  return top < 0n ? -size : size;
}

function toFifteenDigits(value: Fraction): Fraction {
  if (value.top === 0n) return value;
  // Starts with too few digits before the point, and shifts until there are 15.
  let shift = 13 + String(value.bottom).length - String(abs(value.top)).length;
  for (;;) {
    const shifted = timesTenTo(value, shift);
    if (abs(shifted.top) / shifted.bottom >= 10n ** 14n) {
      return timesTenTo({ top: roundHalfAway(shifted), bottom: 1n }, -shift);
    }
    shift++;
  }
}

/** Leaves the rounding to the number parser, with far more digits than can affect it. */
function nearestDouble({ top, bottom }: Fraction): number {
  const places = 200 + String(bottom).length;
  return Number(`${(top * 10n ** BigInt(places)) / bottom}e-${places}`);
}

/** A value as the numeric aggregates take it, or undefined if they skip it. */
export function toBillionths(value: Json): bigint | undefined {
  if (!isNumeric(value)) return undefined;
  const billionths = roundHalfAway(timesTenTo(toFifteenDigits(toFraction(value)), 9));
  return abs(billionths) < 10n ** 15n * BILLION ? billionths : undefined;
}

export function fromBillionths(billionths: bigint, dividedBy = 1): number {
  return nearestDouble({ top: billionths, bottom: BILLION * BigInt(dividedBy) });
}

export type Operator = "+" | "-" | "*" | "/" | "%";

function calculateExactly(operator: Operator, a: Fraction, b: Fraction): Fraction | undefined {
  const bottom = a.bottom * b.bottom;
  const left = a.top * b.bottom;
  const right = b.top * a.bottom;
  if (operator === "+") return { top: left + right, bottom };
  if (operator === "-") return { top: left - right, bottom };
  if (operator === "*") return { top: a.top * b.top, bottom };
  if (right === 0n) return undefined;
  if (operator === "%") return { top: left % right, bottom };
  return { top: right < 0n ? -left : left, bottom: abs(right) };
}

export function calculate(operator: Operator, a: number | string, b: number | string): number | null {
  const exact = calculateExactly(operator, toFraction(a), toFraction(b));
  if (!exact) return null;
  // A whole number that a double can hold is not rounded, even if it has 16 digits.
  const isExact = exact.top % exact.bottom === 0n && Number.isSafeInteger(nearestDouble(exact));
  return asJsonNumber(nearestDouble(isExact ? exact : toFifteenDigits(exact)));
}

/** JSON has no infinity and no negative zero. */
export function asJsonNumber(value: number): number | null {
  return Number.isFinite(value) ? value + 0 : null;
}
