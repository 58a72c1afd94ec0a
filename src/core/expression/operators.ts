import { asNumber } from "../decimal.ts";
import { compareText, field, isObject, type Json } from "../json.ts";
import { paidFor } from "./budget.ts";

type Operator = (a: Json, b: Json) => Json;

const SIGNIFICANT_DIGITS = 15;

export const COMPARISONS = {
  "==": paidEqual,
  "!=": (a, b) => !paidEqual(a, b),
  "<": (a, b) => compare(a, b) < 0,
  "<=": (a, b) => compare(a, b) <= 0,
  ">": (a, b) => compare(a, b) > 0,
  ">=": (a, b) => compare(a, b) >= 0,
} satisfies Record<string, Operator>;

export const ARITHMETIC = {
  "+": numeric((a, b) => roundAgainst(a + b, a, b)),
  "-": numeric((a, b) => roundAgainst(a - b, a, b)),
  "*": numeric((a, b) => round(a * b)),
  "/": numeric((a, b) => round(a / b)),
  "%": numeric(remainder),
} satisfies Record<string, Operator>;

export function isIn(value: Json, container: Json): boolean {
  if (Array.isArray(container)) return paidFor(container).some((item) => paidEqual(value, item));
  return isObject(container) && isKey(value) && Object.hasOwn(container, paidFor(value));
}

export function index(container: Json, key: Json): Json {
  paidFor(key);
  if (Array.isArray(container)) return container[asNumber(key) ?? -1] ?? null;
  return isKey(key) ? field(container, String(key)) : null;
}

export function isKey(value: Json): value is string | number {
  return typeof value === "string" || typeof value === "number";
}

function paidEqual(a: Json, b: Json): boolean {
  // A comparison with null reads nothing of the other value, however large it is.
  return a === null || b === null ? a === b : equal(paidFor(a), paidFor(b));
}

function equal(a: Json, b: Json): boolean {
  if (a === b) return true;
  if (typeof a === "number" || typeof b === "number") return asNumber(a) === asNumber(b);
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, place) => equal(item, b[place] ?? null));
  }
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && equal(field(a, key), field(b, key)))
  );
}

/** NaN for values that have no order, which makes every comparison of them false. */
function compare(a: Json, b: Json): number {
  paidFor(a);
  paidFor(b);
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  return (asNumber(a) ?? Number.NaN) - (asNumber(b) ?? Number.NaN);
}

/** Null unless they are two texts or two lists. */
export function concatenate(a: Json, b: Json): Json {
  if (typeof a === "string" && typeof b === "string") return paidFor(a + b);
  return Array.isArray(a) && Array.isArray(b) ? paidFor(a.concat(b)) : null;
}

function numeric(operate: (a: number, b: number) => number): Operator {
  return (a, b) => {
    const result = operate(asNumber(paidFor(a)) ?? Number.NaN, asNumber(paidFor(b)) ?? Number.NaN);
    // Adding zero turns -0 into 0.
    return Number.isFinite(result) ? result + 0 : null;
  };
}

/** Sheds the noise of binary fractions, so that 2.55 * 6 is 15.3. */
function round(result: number): number {
  return Number.isSafeInteger(result) ? result : Number(result.toPrecision(SIGNIFICANT_DIGITS));
}

/** A difference carries the noise of its larger operand: 100.1 - 100 is 0.09999999999999432. */
function roundAgainst(result: number, a: number, b: number): number {
  if (Number.isInteger(result) || !Number.isFinite(result)) return result;
  const largest = Math.max(Math.abs(a), Math.abs(b), Math.abs(result));
  const decimals = SIGNIFICANT_DIGITS - 1 - Math.floor(Math.log10(largest));
  return decimals > 100 ? round(result) : Number(result.toFixed(Math.max(decimals, 0)));
}

function remainder(a: number, b: number): number {
  if (Number.isInteger(a) && Number.isInteger(b)) return a % b;
  return roundAgainst(a - b * Math.trunc(round(a / b)), a, 0);
}
