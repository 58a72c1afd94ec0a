export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads own keys only, so that `constructor` and `__proto__` are data like any other. */
export function field(value: Json | undefined, key: string): Json {
  return isObject(value) && Object.hasOwn(value, key) ? (value[key] ?? null) : null;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Equal for values that count as the same: 42 and "42", and objects whose keys differ in order. */
export function valueKey(value: Json): string {
  if (typeof value === "string" || typeof value === "number") return `=${value}`;
  if (Array.isArray(value)) {
    const itemKeys = value.map(valueKey);
    return `[${itemKeys.map((key) => `${key.length}:${key}`).join("")}`;
  }
  if (!isObject(value)) return String(value);
  const keys = Object.keys(value).sort();
  return `{${valueKey(keys.flatMap((key) => [key, field(value, key)]))}`;
}

/** Whether two values have the same JSON text, ignoring the value of the top-level key `exceptKey`. */
export function isSameJson(a: Json | undefined, b: Json | undefined, exceptKey?: string): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (Array.isArray(a) || Array.isArray(b)) {
    const isAsLong = Array.isArray(a) && Array.isArray(b) && a.length === b.length;
    return isAsLong && a.every((item, index) => isSameJson(item, b[index]));
  }
  const otherKeys = Object.keys(b);
  let place = 0;
  for (const key in a) {
    if (key !== otherKeys[place++]) return false;
    const isSame =
      key === exceptKey ? (a[key] === undefined) === (b[key] === undefined) : isSameJson(a[key], b[key]);
    if (!isSame) return false;
  }
  return place === otherKeys.length;
}

export function laterText(a: string, b: string): string {
  return compareText(a, b) > 0 ? a : b;
}

/** Roughly how many bytes of memory a value takes. It stops counting once it has passed `limit`. */
export function sizeOfJson(value: unknown, limit = Number.POSITIVE_INFINITY): number {
  if (typeof value === "string") return 24 + value.length;
  if (typeof value !== "object" || value === null) return 8;
  let size = 32;
  for (const item of Array.isArray(value) ? value : Object.entries(value)) {
    size += sizeOfJson(item, limit - size);
    if (size > limit) break;
  }
  return size;
}
