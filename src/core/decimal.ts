import type { Json } from "./json.ts";

/** An exact number, as a count of billionths. */
export type Billionths = bigint;

const DECIMALS = 9;
const SIGNIFICANT_DIGITS = 15;
const SIZE_LIMIT = 10n ** BigInt(SIGNIFICANT_DIGITS + DECIMALS);
const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i;

/** A number, or text that spells one, as a double. */
export function asNumber(value: Json | undefined): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "string" || !NUMERAL.test(value)) return undefined;
  const number = Number(value);
  return Number.isFinite(number) ? number : undefined;
}

/** Rounds to 15 significant digits, then to 9 places. Undefined for a non-number, or one of 1e15 or more. */
export function toBillionths(value: Json): Billionths | undefined {
  if (typeof value === "number") {
    const cents = Math.round(value * 100);
    if (cents / 100 === value && Math.abs(value) < 1e13) return BigInt(cents) * 10_000_000n;
  } else if (typeof value !== "string") {
    return undefined;
  }
  const parts = NUMERAL.exec(String(value));
  if (!parts) return undefined;
  const [, sign, whole = "", fraction = "", exponent = "0"] = parts;
  const digits = (whole + fraction).replace(/^0+/, "");
  const dropped = Math.max(digits.length - SIGNIFICANT_DIGITS, 0);
  const rounded = dropDigits(digits, dropped);
  const shift = Number(exponent) - fraction.length + dropped + DECIMALS;
  if (rounded !== 0n && shift > SIGNIFICANT_DIGITS + DECIMALS) return undefined;
  const size = shift >= 0 ? rounded * 10n ** BigInt(shift) : dropDigits(String(rounded), -shift);
  if (size >= SIZE_LIMIT) return undefined;
  return sign === "-" ? -size : size;
}

export function toDouble(amount: Billionths): number {
  return Number(`${amount}e-${DECIMALS}`);
}

/** The double nearest to the true mean: dividing doubles would round twice, and make 0.3 / 3 miss 0.1. */
export function mean(total: Billionths, count: number): number {
  const spareDigits = 40;
  return Number(`${(total * 10n ** BigInt(spareDigits)) / BigInt(count)}e-${DECIMALS + spareDigits}`);
}

/** Drops the last digits, rounding half up. */
function dropDigits(digits: string, count: number): bigint {
  const kept = digits.length - count;
  if (kept < 0) return 0n;
  return BigInt(digits.slice(0, kept)) + ((digits[kept] ?? "0") >= "5" ? 1n : 0n);
}
