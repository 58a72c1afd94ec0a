import type { Json, JsonObject } from "./types.ts";

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads own keys only, so `__proto__` and `constructor` are plain data. Anything missing is null. */
export function field(value: Json, ...path: string[]): Json {
  let current = value;
  for (const key of path) {
    if (!isObject(current) || !Object.hasOwn(current, key)) return null;
    current = current[key] ?? null;
  }
  return current;
}

/** By UTF-16 code units, never by locale. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** Equal for two spellings of one value: 42 and "42", or objects whose keys come in another order. */
export function valueKey(value: Json): string {
  if (typeof value === "number") return JSON.stringify(String(value));
  if (Array.isArray(value)) return `[${value.map(valueKey).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort(compareText);
  return `{${keys.map((key) => `${JSON.stringify(key)}:${valueKey(field(value, key))}`).join(",")}}`;
}
