import { hash } from "node:crypto";
import { asNumber } from "../decimal.ts";
import { parseCelDuration } from "../duration.ts";
import { isObject, type Json } from "../json.ts";
import { parseTimestamp } from "../timestamp.ts";
import { paidFor } from "./budget.ts";
import type { ValueType } from "./compiled.ts";

/** `f(a, b)` and `a.f(b)` are the same call. */
export interface PlainFunction {
  type: ValueType;
  /** The type that each argument must have to give anything. */
  takes: ValueType[];
  call(a: Json, b: Json): Json;
}

export const FUNCTIONS = new Map<string, PlainFunction>(
  Object.entries({
    size: { type: "number", takes: ["any"], call: size },
    contains: textTest((text, part) => text.includes(part)),
    startsWith: textTest((text, part) => text.startsWith(part)),
    endsWith: textTest((text, part) => text.endsWith(part)),
    lowerAscii: ofText("text", (text) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase())),
    upperAscii: ofText("text", (text) => text.replace(/[a-z]+/g, (run) => run.toUpperCase())),
    trim: ofText("text", (text) => text.trim()),
    sha256: digest("sha256"),
    md5: digest("md5"),
    split: { type: "list", takes: ["text", "text"], call: split },
    duration: ofText("number", (text) => parseCelDuration(text) ?? null),
    timestamp: { type: "time", takes: ["any"], call: (value) => parseTimestamp(value) ?? null },
    double: { type: "number", takes: ["any"], call: (value) => asNumber(value) ?? null },
    int: { type: "number", takes: ["any"], call: truncate },
    string: {
      type: "text",
      takes: ["any"],
      call: (value) => (typeof value === "object" ? null : String(value)),
    },
  } satisfies Record<string, PlainFunction>),
);

type Step = (item: Json) => Json;

/** `list.exists(x, …)` and its kin. Over a map they visit its keys. */
export interface Macro {
  type: ValueType;
  call(items: Json[], step: Step): Json;
}

export const MACROS = new Map<string, Macro>(
  Object.entries({
    exists: { type: "boolean", call: (items, step) => items.some((item) => step(item) === true) },
    exists_one: { type: "boolean", call: (items, step) => filter(items, step).length === 1 },
    all: { type: "boolean", call: (items, step) => items.every((item) => step(item) === true) },
    filter: { type: "list", call: filter },
    map: { type: "list", call: (items, step) => items.map((item) => paidFor(step(item))) },
  } satisfies Record<string, Macro>),
);

function filter(items: Json[], step: Step): Json[] {
  return items.filter((item) => step(item) === true);
}

function size(value: Json): Json {
  if (typeof value === "string") return [...value].length;
  if (Array.isArray(value)) return value.length;
  return isObject(value) ? Object.keys(value).length : null;
}

function split(text: Json, separator: Json): Json {
  return typeof text === "string" && typeof separator === "string" ? paidFor(text.split(separator)) : null;
}

function truncate(value: Json): Json {
  const number = asNumber(value);
  return number === undefined ? null : Math.trunc(number) + 0;
}

function textTest(test: (text: string, part: string) => boolean): PlainFunction {
  return {
    type: "boolean",
    takes: ["text", "text"],
    call: (text, part) => typeof text === "string" && typeof part === "string" && test(text, part),
  };
}

/** In lower-case hex. A number counts as its text, since 42 and "42" are the same id. */
function digest(algorithm: string): PlainFunction {
  return {
    type: "text",
    takes: ["any"],
    call: (value) =>
      typeof value === "string" || typeof value === "number" ? hash(algorithm, String(value)) : null,
  };
}

function ofText(type: ValueType, change: (text: string) => Json): PlainFunction {
  return { type, takes: ["text"], call: (text) => (typeof text === "string" ? change(text) : null) };
}
