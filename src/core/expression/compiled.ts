import type { Calendar } from "../calendar.ts";
import type { Json } from "../json.ts";
import { isoTimeOrNull, parseTimestamp } from "../timestamp.ts";
import { paidFor } from "./budget.ts";

/** What is known of a value before any event is seen. Any of them can also be null. */
export type ValueType = "any" | "null" | "boolean" | "number" | "time" | "text" | "list" | "map";

export interface Shape {
  type: ValueType;
  /** All the strings that the value can be, where that is known. */
  texts?: readonly string[] | undefined;
}

export interface Compiled<Scope> extends Shape {
  /** Never throws, unless a budget is in force and runs out. */
  run(scope: Scope): Json;
  /** Set if the result comes from `+`, whose meaning can depend on how the result is used. */
  operand?: ((scope: Scope) => Operand) | undefined;
  /** Set if the names that may follow a dot are known, as for an entity. */
  members?: Names<Scope> | undefined;
}

/** A value, with what `+` and the comparisons need to know about it. */
export interface Operand {
  value: Json;
  /** The value to use where a number is needed. If `value` is two fields joined as text, this is their sum. */
  inArithmetic: Json;
  /** The expression itself makes it text, as a literal or `string(x)` does, so `+` never adds it to another text. */
  isText: boolean;
}

/** The top-level names that an expression may use. */
export interface Names<Scope> {
  all: readonly string[];
  get(name: string): Compiled<Scope> | undefined;
  /** Set where an expression is about a profile. */
  profile?: ProfileAccess<Scope> | undefined;
}

export interface ProfileAccess<Scope> {
  calendar: Calendar;
  idOf(scope: Scope): string;
  hasReached(scope: Scope, time: number): boolean;
}

/** A time is milliseconds while it is computed with, and ISO 8601 text once it comes out. */
export function asOutput<Scope>(compiled: Compiled<Scope>): Compiled<Scope> {
  if (compiled.type !== "time") return compiled;
  return { type: "text", run: (scope) => isoTimeOrNull(compiled.run(scope)) };
}

/** If `other` is a time, makes `compiled` read ISO 8601 text as a time too, so that the two can be compared. */
export function comparableTo<Scope>(other: Shape, compiled: Compiled<Scope>): Compiled<Scope> {
  if (other.type !== "time" || (compiled.type !== "text" && compiled.type !== "any")) return compiled;
  if (compiled.texts?.every((text) => parseTimestamp(text) === undefined)) return compiled;
  return {
    type: "time",
    run(scope) {
      const value = compiled.run(scope);
      return typeof value === "string" ? (parseTimestamp(paidFor(value)) ?? value) : value;
    },
  };
}

export function describeType(type: ValueType): string {
  return type === "null" || type === "text" ? type : `a ${type}`;
}
